/* Parses types: specifiers, structures, enumerations and declarators. */
#include "base/text.h"
#include "dtrace/check/check.h"
#include "dtrace/kernel_types.h"
#include "dtrace/syntax/parser.h"
#include "dtrace/types.h"

#define QUALIFIERS "const", "volatile", "restrict", "__restrict", "userland", "__user"

enum word {
	WORD_VOID,
	WORD_CHAR,
	WORD_SHORT,
	WORD_INT,
	WORD_LONG,
	WORD_FLOAT,
	WORD_DOUBLE,
	WORD_STRING,
	WORD_SIGNED,
	WORD_UNSIGNED,
	WORD_COUNT,
};

static const char *const type_words[] = { "void",   "char",   "short",	"int",	    "long", "float",
					  "double", "string", "signed", "unsigned", NULL };
/* In the order of enum d_storage. */
static const char *const storage_words[] = { "static",	"self",	  "this", "extern",
					     "typedef", "inline", NULL };

static int index_among(struct d_token token, const char *const *words)
{
	for (int i = 0; token.kind == D_TOKEN_NAME && words[i]; i++) {
		if (!strcmp(words[i], token.text))
			return i;
	}
	return -1;
}

bool d_starts_type(struct d_script *script, struct d_token token)
{
	if (token.kind != D_TOKEN_NAME)
		return false;
	struct d_identifier *identifier = d_look_up(script, token.text);

	return text_is_any(token.text, type_words) || (identifier && identifier->type) ||
	       TEXT_IS_ANY(token.text, "struct", "union", "enum", QUALIFIERS);
}

static bool skip_qualifier(struct d_lexer *lexer)
{
	return lexer->token.kind == D_TOKEN_NAME && TEXT_IS_ANY(lexer->token.text, QUALIFIERS) &&
	       d_accept(lexer, D_TOKEN_NAME);
}

/* The name without a scope such as "vmlinux`". */
static const char *unscoped(const char *name)
{
	return strchr(name, '`') ? strrchr(name, '`') + 1 : name;
}

static int64_t parse_constant(struct d_parser *parser, const char *what, int64_t least,
			      int64_t most)
{
	return d_check_constant(parser->script, d_parse_conditional(parser), what, least, most);
}

/* member: declarator (':' constant)? */
static void parse_member(struct d_parser *parser, struct d_type *record, struct d_type *base,
			 uint64_t *bits_used)
{
	struct d_script *script = parser->script;
	struct d_declarator declared = d_parse_declarator(parser, base);
	struct d_member member = { .name = declared.name, .type = declared.type };
	bool is_bit_field = d_accept(&parser->lexer, ':');

	if (member.type->kind != D_ARRAY)
		d_require_complete(script, declared.at, member.type);
	if (is_bit_field && member.type->kind != D_INTEGER)
		d_fail(script, declared.at, "a bit-field must be an integer; change its type");
	if (is_bit_field)
		member.bit_size = (unsigned)parse_constant(parser, "the width of this bit-field",
							   *member.name != '\0',
							   (int64_t)member.type->size * 8);
	if (!*member.name && !is_bit_field && !d_is_struct_or_union(member.type))
		d_unexpected(&parser->lexer, "the name of a member");
	vector_each(other, &record->members) {
		if (*member.name && !strcmp(other->name, member.name))
			d_fail(script, declared.at, "there is a member '%s' already; rename one",
			       member.name);
	}
	d_add_member(script, record, member, is_bit_field, bits_used);
	if (record->size > D_TYPE_SIZE_LIMIT)
		d_fail(script, declared.at,
		       "this structure is larger than 16 MiB; make it smaller");
}

/* members: (specifiers member (',' member)* ';')+ '}' */
static void parse_members(struct d_parser *parser, struct d_type *type)
{
	struct d_type built = { .kind = type->kind, .name = type->name, .alignment = 1 };
	uint64_t bits_used = 0;

	do {
		struct d_type *base = d_parse_specifiers(parser, NULL);

		do
			parse_member(parser, &built, base, &bits_used);
		while (d_accept(&parser->lexer, ','));
		d_expect(&parser->lexer, ';');
	} while (!d_accept(&parser->lexer, '}'));
	built.pointer = type->pointer;
	built.is_complete = true;
	*type = built;
}

/* Returns the tag as "struct stat", or NULL if there is none. */
static const char *parse_tag(struct d_parser *parser)
{
	const char *keyword = d_advance(&parser->lexer).text;

	if (parser->lexer.token.kind == '{')
		return NULL;
	return d_format_text(parser->script, "%s %s", keyword,
			     unscoped(d_expect_name(&parser->lexer, "a tag or '{'")));
}

/* record: ('struct' | 'union') (TAG | TAG? '{' members) */
static struct d_type *parse_record(struct d_parser *parser)
{
	struct d_script *script = parser->script;
	const char *at = parser->lexer.token.at;
	enum d_type_kind kind = d_at_word(&parser->lexer, "union") ? D_UNION : D_STRUCT;
	const char *tag = parse_tag(parser);
	struct d_identifier *known = tag ? d_look_up(script, tag) : NULL;
	bool is_definition = d_accept(&parser->lexer, '{');

	if (known && is_definition && known->type->is_complete && !known->is_built_in)
		d_fail(script, at, "%s is defined already; rename one", tag);
	/* A script's definition shadows a tag of the prelude's, which stays the kernel's type. */
	if (known && !(is_definition && known->is_built_in)) {
		if (is_definition)
			parse_members(parser, known->type);
		return known->type;
	}
	struct d_type *type =
		D_NEW(script, struct d_type, .kind = kind, .name = tag, .alignment = 1);

	if (tag)
		d_define(script, tag,
			 (struct d_identifier){ .type = type,
						.is_built_in = parser->lexer.source->is_prelude });
	if (is_definition)
		parse_members(parser, type);
	return type;
}

/* enumeration: 'enum' (TAG | TAG? '{' (NAME ('=' constant)? ','?)+ '}') */
static struct d_type *parse_enumeration(struct d_parser *parser)
{
	struct d_script *script = parser->script;
	struct d_lexer *lexer = &parser->lexer;
	const char *tag_at = lexer->token.at;
	const char *tag = parse_tag(parser);
	bool is_known = tag && d_look_up(script, tag);
	int64_t value = 0;

	if (!d_accept(lexer, '{')) {
		struct d_type *kernels =
			tag && !is_known ? d_kernel_enumeration(script, strchr(tag, ' ') + 1)
					 : NULL;

		return kernels ? kernels : D_INT(script);
	}
	if (is_known)
		d_fail(script, tag_at, "%s is defined already; rename one", tag);
	if (tag)
		d_define(script, tag, (struct d_identifier){ .type = D_INT(script) });
	do {
		const char *at = lexer->token.at;
		const char *name = d_expect_name(lexer, "the name of a constant");

		if (d_accept(lexer, '='))
			value = parse_constant(parser, "this enumerator", INT32_MIN, INT32_MAX);
		d_declare(parser, at, name,
			  (struct d_identifier){ .constant = D_NEW(script, struct d_node,
								   .kind = D_NUMBER,
								   .type = D_INT(script),
								   .value = (uint64_t)value++) });
	} while (d_accept(lexer, ',') && lexer->token.kind != '}');
	d_expect(lexer, '}');
	return D_INT(script);
}

/* NULL if the words do not go together. */
static struct d_type *type_of_words(struct d_script *script, const int *count, int total)
{
	int signs = count[WORD_SIGNED] + count[WORD_UNSIGNED];
	int sizes = count[WORD_CHAR] + count[WORD_SHORT] + (count[WORD_LONG] > 0);

	if (count[WORD_DOUBLE] == 1 && count[WORD_LONG] == total - 1 && total <= 2)
		return script->types.floats[total];
	if (count[WORD_VOID] || count[WORD_FLOAT] || count[WORD_DOUBLE] || count[WORD_STRING]) {
		if (total > 1)
			return NULL;
		return count[WORD_VOID]	   ? script->types.nothing
		       : count[WORD_FLOAT] ? script->types.floats[0]
					   : script->types.string;
	}
	if (signs > 1 || sizes > 1 || count[WORD_LONG] > 2 ||
	    count[WORD_INT] + count[WORD_CHAR] > 1)
		return NULL;
	uint64_t size = count[WORD_CHAR]    ? sizeof(char)
			: count[WORD_SHORT] ? sizeof(short)
			: count[WORD_LONG]  ? sizeof(long)
					    : sizeof(int);

	return d_integer_type(script, size, !count[WORD_UNSIGNED]);
}

/* The type that the current name stands for, if the name is not what is being declared. */
static struct d_type *parse_typedef_name(struct d_parser *parser, bool may_be_implicit)
{
	struct d_token token = parser->lexer.token;
	int next = d_peek(&parser->lexer, 1).kind;

	if (may_be_implicit && next != D_TOKEN_NAME && next != '*' &&
	    !d_starts_type(parser->script, token))
		return NULL;
	struct d_type *type = d_find_typedef(parser->script, unscoped(token.text));

	if (!type)
		d_fail(parser->script, token.at,
		       "there is no type '%s'; define it with typedef, or add -C and an #include",
		       token.text);
	d_advance(&parser->lexer);
	return type;
}

static bool parse_storage(struct d_parser *parser, enum d_storage *storage, bool *has_storage)
{
	int index = storage ? index_among(parser->lexer.token, storage_words) : -1;

	if (index < 0)
		return false;
	if (*has_storage)
		d_fail(parser->script, parser->lexer.token.at,
		       "a declaration has one of self, this, extern, typedef and inline; drop the "
		       "other");
	*has_storage = true;
	*storage = (enum d_storage)index;
	return d_accept(&parser->lexer, D_TOKEN_NAME);
}

/* specifiers: (STORAGE | QUALIFIER | WORD | record | enumeration | TYPEDEF)+ */
struct d_type *d_parse_specifiers(struct d_parser *parser, enum d_storage *storage)
{
	struct d_lexer *lexer = &parser->lexer;
	const char *at = lexer->token.at;
	struct d_type *named = NULL;
	int count[WORD_COUNT] = { 0 };
	int total = 0;
	bool has_storage = false;

	d_enter(parser);
	while (lexer->token.kind == D_TOKEN_NAME) {
		int word = index_among(lexer->token, type_words);

		if (skip_qualifier(lexer) || parse_storage(parser, storage, &has_storage))
			continue;
		if (word >= 0 && d_accept(lexer, D_TOKEN_NAME))
			count[word]++;
		else if (TEXT_IS_ANY(lexer->token.text, "struct", "union"))
			named = parse_record(parser);
		else if (d_at_word(lexer, "enum"))
			named = parse_enumeration(parser);
		else if (total || !(named = parse_typedef_name(parser, has_storage)))
			break;
		total++;
	}
	d_leave(parser);
	if (!total && !has_storage)
		d_unexpected(lexer, "a type");
	struct d_type *type = !named ? type_of_words(parser->script, count, total) : named;

	if (!type || (named && total > 1))
		d_fail(parser->script, at,
		       "these words do not make one type; drop one, or add a missing semicolon");
	return type;
}

/* parameters: ((specifiers declarator | '...') ','?)* closer */
static struct d_type *parse_parameters(struct d_parser *parser, char closer)
{
	struct d_script *script = parser->script;
	struct d_lexer *lexer = &parser->lexer;
	struct d_type *type =
		D_NEW(script, struct d_type, .kind = closer == ')' ? D_FUNCTION : D_TUPLE);

	while (lexer->token.kind != closer &&
	       !(closer == ')' && d_accept(lexer, D_TOKEN_ELLIPSIS))) {
		struct d_declarator declared =
			d_parse_declarator(parser, d_parse_specifiers(parser, NULL));
		bool is_lone_void = closer == ')' && !type->members.count && !*declared.name &&
				    lexer->token.kind == closer;

		if (declared.type->kind == D_TUPLE ||
		    (declared.type->kind == D_VOID && !is_lone_void))
			d_fail(script, declared.at,
			       "%s cannot be a key or a parameter; use another type",
			       d_type_name(script, declared.type));
		d_push(script, &type->members, { .name = declared.name, .type = declared.type });
		if (!d_accept(lexer, ','))
			break;
	}
	d_expect(lexer, closer);
	return type;
}

static bool starts_keys(struct d_parser *parser)
{
	struct d_token token = parser->lexer.token;

	return d_starts_type(parser->script, token) ||
	       (token.kind == D_TOKEN_NAME && text_ends_with(token.text, "_t") &&
		d_find_typedef(parser->script, token.text));
}

/* suffixes: ('[' constant? ']' | '[' parameters | '(' parameters)* */
static struct d_type *parse_suffixes(struct d_parser *parser, struct d_type *base)
{
	struct d_lexer *lexer = &parser->lexer;
	struct d_token token = lexer->token;
	int64_t count = 0;

	if (!d_accept(lexer, '(') && !d_accept(lexer, '['))
		return base;
	d_enter(parser);
	struct d_type *type = NULL;

	if (token.kind == '(' || starts_keys(parser)) {
		type = parse_parameters(parser, token.kind == '(' ? ')' : ']');
	} else if (!d_accept(lexer, ']')) {
		count = parse_constant(parser, "the size of this array", 1, D_TYPE_SIZE_LIMIT);
		d_expect(lexer, ']');
	}
	base = parse_suffixes(parser, base);
	d_leave(parser);
	if (type) {
		type->target = base;
		return type;
	}
	d_require_complete(parser->script, token.at, base);
	if (base->size * (uint64_t)count > D_TYPE_SIZE_LIMIT * 32)
		d_fail(parser->script, token.at, "this array is too large; make it smaller");
	return d_array_of(parser->script, base, (uint64_t)count);
}

/* declarator: ('*' QUALIFIER*)* (NAME | '(' declarator ')')? suffixes */
struct d_declarator d_parse_declarator(struct d_parser *parser, struct d_type *base)
{
	struct d_lexer *lexer = &parser->lexer;

	while (d_accept(lexer, '*')) {
		base = d_pointer_to(parser->script, base);
		while (skip_qualifier(lexer))
			continue;
	}
	struct d_declarator declared = { lexer->token.at, "", base };

	if (lexer->token.kind != '(' || d_peek(lexer, 1).kind != '*') {
		if (lexer->token.kind == D_TOKEN_NAME)
			declared.name = d_advance(lexer).text;
		declared.type = parse_suffixes(parser, base);
		return declared;
	}
	/* What follows the parentheses applies first, so they are read last. */
	struct d_lexer inside = *lexer;

	for (int depth = 0; (depth += (lexer->token.kind == '(') - (lexer->token.kind == ')')) &&
			    lexer->token.kind != D_TOKEN_END;)
		d_advance(lexer);
	d_expect(lexer, ')');
	base = parse_suffixes(parser, base);
	struct d_lexer after = *lexer;

	*lexer = inside;
	d_enter(parser);
	d_expect(lexer, '(');
	declared = d_parse_declarator(parser, base);
	d_expect(lexer, ')');
	d_leave(parser);
	*lexer = after;
	return declared;
}

/* type: specifiers declarator, with no name */
struct d_type *d_parse_type_name(struct d_parser *parser)
{
	struct d_declarator declared = d_parse_declarator(parser, d_parse_specifiers(parser, NULL));

	if (*declared.name)
		d_fail(parser->script, declared.at, "a type has no name in it; leave '%s' out",
		       declared.name);
	return declared.type;
}

struct d_type *d_parse_type_text(struct d_script *script, const char *text)
{
	struct d_parser parser = { .script = script };

	if (strpbrk(text, "()[]"))
		return NULL;
	d_lexer_init(&parser.lexer, script, D_NEW(script, struct d_source, .text = text));
	while (skip_qualifier(&parser.lexer))
		continue;
	if (parser.lexer.token.kind != D_TOKEN_NAME ||
	    (!d_starts_type(script, parser.lexer.token) &&
	     !d_find_typedef(script, parser.lexer.token.text)))
		return NULL;
	return d_parse_type_name(&parser);
}
