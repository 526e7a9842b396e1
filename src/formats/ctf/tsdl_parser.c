/*
 * A recursive-descent parser of TSDL, CTF 1.8's metadata language. Unknown attributes are skipped.
 */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "formats/ctf/metadata.h"
#include "formats/ctf/tsdl_lexer.h"

#define LARGEST_ALIGNMENT (1 << 20)

typedef VECTOR(struct ctf_type) type_vector;

struct parser {
	struct ctf_tokens *tokens;
	struct ctf_metadata *metadata;
	type_vector definitions; /* the innermost last; a tag is named as "struct NAME" */
	unsigned depth;
};

/* One line of a block. */
struct attribute {
	const char *key;
	struct ctf_token value;
	struct ctf_type *type; /* in place of the value */
};

static struct ctf_type parse_type(struct parser *parser);

static void *keep(struct parser *parser, const void *data, size_t size)
{
	return size ? memcpy(arena_allocate(&parser->metadata->arena, size), data, size) : NULL;
}

static const char *joined(struct parser *parser, const char *left, const char *right)
{
	AUTO_FREE char *both = string_format("%s %s", left, right);

	return keep(parser, both, strlen(both) + 1);
}

static void define(struct parser *parser, const char *name, struct ctf_type type)
{
	type.written_name = name;
	vector_push(&parser->definitions, type);
}

static struct ctf_type look_up(struct parser *parser, const char *name)
{
	for (size_t i = parser->definitions.count; i--;) {
		if (!strcmp(parser->definitions.items[i].written_name, name))
			return parser->definitions.items[i];
	}
	ctf_fail(parser->tokens, "the type '%s' is not declared", name);
	return (struct ctf_type){ 0 };
}

static bool is_c_word(const char *word)
{
	return TEXT_IS_ANY(word, "unsigned", "signed", "char", "short", "int", "long", "float",
			   "double", "void", "const");
}

/* type-name: NAME | C-WORD... , with any stars */
static const char *parse_type_name(struct parser *parser)
{
	const char *name = ctf_expect_kind(parser->tokens, CTF_TOKEN_WORD).text;
	bool is_c = is_c_word(name);

	for (int words = 0;
	     words < CTF_DEEPEST_TYPE &&
	     ((is_c && is_c_word(parser->tokens->next.text)) || ctf_sees(parser->tokens, "*"));
	     words++)
		name = joined(parser, name, ctf_take(parser->tokens).text);
	return name;
}

/* dimensions: ("[" (NUMBER | PATH) "]")... */
static struct ctf_type parse_dimensions(struct parser *parser, struct ctf_type item, unsigned depth)
{
	if (depth == CTF_DEEPEST_TYPE || !ctf_accept(parser->tokens, "["))
		return item;
	struct ctf_token length = ctf_take(parser->tokens);

	ctf_expect(parser->tokens, "]");
	item = parse_dimensions(parser, item, depth + 1);
	item.written_name = NULL;
	return (struct ctf_type){ length.kind == CTF_TOKEN_NUMBER ? CTF_ARRAY : CTF_SEQUENCE,
				  .reference = length.text, .count = length.number,
				  .members = keep(parser, &item, sizeof(item)), .member_count = 1 };
}

/* declarators: NAME dimensions ("," NAME dimensions)... */
static void parse_declarators(struct parser *parser, struct ctf_type base, type_vector *declared)
{
	do {
		const char *name = ctf_expect_kind(parser->tokens, CTF_TOKEN_WORD).text;
		struct ctf_type type = parse_dimensions(parser, base, 0);

		type.written_name = name;
		vector_push(declared, type);
	} while (ctf_accept(parser->tokens, ","));
}

/* definition: "typealias" type dimensions ":=" type-name ";" | "typedef" type declarators ";" */
static bool parse_definition(struct parser *parser)
{
	if (ctf_accept(parser->tokens, "typealias")) {
		struct ctf_type type = parse_dimensions(parser, parse_type(parser), 0);

		ctf_expect(parser->tokens, ":=");
		define(parser, parse_type_name(parser), type);
	} else if (ctf_accept(parser->tokens, "typedef")) {
		parse_declarators(parser, parse_type(parser), &parser->definitions);
	} else {
		return false;
	}
	ctf_expect(parser->tokens, ";");
	return true;
}

static bool goes_on(struct parser *parser)
{
	if (parser->tokens->next.kind == CTF_TOKEN_END)
		ctf_expect(parser->tokens, "}");
	return !parser->tokens->error && !ctf_accept(parser->tokens, "}");
}

/* attribute: definition | KEY "=" VALUE ";" | KEY ":=" type ";". False at the block's end. */
static bool parse_attribute(struct parser *parser, struct attribute *attribute)
{
	while (parse_definition(parser))
		continue;
	if (!goes_on(parser))
		return false;
	*attribute = (struct attribute){ ctf_expect_kind(parser->tokens, CTF_TOKEN_WORD).text,
					 .value.text = "" };
	if (ctf_accept(parser->tokens, ":=")) {
		struct ctf_type type = parse_type(parser);

		attribute->type = keep(parser, &type, sizeof(type));
	} else {
		ctf_expect(parser->tokens, "=");
		attribute->value = ctf_take(parser->tokens);
	}
	ctf_expect(parser->tokens, ";");
	return true;
}

static enum ctf_order order_named(const char *name)
{
	return !strcmp(name, "le")		    ? CTF_LITTLE
	       : TEXT_IS_ANY(name, "be", "network") ? CTF_BIG
						    : CTF_NATIVE;
}

static uint8_t base_named(const char *name)
{
	return TEXT_IS_ANY(name, "hexadecimal", "hex", "x", "X", "p", "16") ? 16
	       : TEXT_IS_ANY(name, "octal", "oct", "o", "8")		    ? 8
	       : TEXT_IS_ANY(name, "binary", "bin", "b", "2")		    ? 2
									    : 10;
}

static uint32_t checked_alignment(struct parser *parser, uint64_t bits)
{
	if (__builtin_popcountll(bits) != 1 || bits > LARGEST_ALIGNMENT)
		ctf_fail(parser->tokens, "the alignment %" PRIu64 " is no small power of two",
			 bits);
	return (uint32_t)bits;
}

/* scalar: "{" attribute... "}" */
static struct ctf_type parse_scalar(struct parser *parser, enum ctf_kind kind)
{
	struct ctf_type type = { kind, .base = 10 };
	uint64_t size = 0;

	ctf_expect(parser->tokens, "{");
	for (struct attribute line; parse_attribute(parser, &line);) {
		const char *text = line.value.text;

		if (TEXT_IS_ANY(line.key, "size", "exp_dig", "mant_dig"))
			size += MIN(line.value.number, UINT16_MAX);
		else if (!strcmp(line.key, "align"))
			type.alignment = checked_alignment(parser, line.value.number);
		else if (!strcmp(line.key, "signed"))
			type.is_signed = TEXT_IS_ANY(text, "true", "TRUE", "1");
		else if (!strcmp(line.key, "byte_order"))
			type.order = order_named(text);
		else if (!strcmp(line.key, "base"))
			type.base = base_named(text);
		else if (!strcmp(line.key, "encoding"))
			type.is_text = strcmp(text, "none") != 0;
		else if (!strcmp(line.key, "map") && text_starts_with(text, "clock."))
			type.clock = text + strlen("clock.");
	}
	if (kind != CTF_STRING && (!size || size > 64 || (kind == CTF_FLOAT && size % 32)))
		ctf_fail(parser->tokens,
			 "Sonde reads integers of 1 to 64 bits, and floats of 32 and 64");
	type.size = (uint32_t)size;
	type.alignment = type.alignment ? type.alignment : size % 8 ? 1 : 8;
	return type;
}

/* labels: "{" (NAME ["=" NUMBER ["..." NUMBER]] ",")... "}" */
static void parse_labels(struct parser *parser, struct ctf_type *type)
{
	struct ctf_label label = { .last = UINT64_MAX };
	LOCAL_VECTOR(struct ctf_label, labels);

	ctf_expect(parser->tokens, "{");
	while (goes_on(parser)) {
		label.name = ctf_take(parser->tokens).text;
		label.first = ctf_accept(parser->tokens, "=")
				      ? ctf_expect_kind(parser->tokens, CTF_TOKEN_NUMBER).number
				      : label.last + 1;
		label.last = ctf_accept(parser->tokens, "...")
				     ? ctf_expect_kind(parser->tokens, CTF_TOKEN_NUMBER).number
				     : label.first;
		vector_push(&labels, label);
		if (!ctf_sees(parser->tokens, "}"))
			ctf_expect(parser->tokens, ",");
	}
	if (type->kind != CTF_INTEGER)
		ctf_fail(parser->tokens, "an enumeration must be made of an integer");
	type->is_enumeration = true;
	type->labels = keep(parser, labels.items, labels.count * sizeof(label));
	type->label_count = labels.count;
}

/* members: "{" (definition | type [declarators] ";")... "}" */
static void parse_members(struct parser *parser, struct ctf_type *type)
{
	CLEANUP(free_pointer_at) type_vector members = { 0 };
	size_t outer_count = parser->definitions.count;

	ctf_expect(parser->tokens, "{");
	while (goes_on(parser)) {
		if (parse_definition(parser))
			continue;
		struct ctf_type base = parse_type(parser);

		if (!ctf_sees(parser->tokens, ";"))
			parse_declarators(parser, base, &members);
		ctf_expect(parser->tokens, ";");
	}
	parser->definitions.count = outer_count;
	type->members = keep(parser, members.items, members.count * sizeof(*type));
	type->member_count = members.count;
}

/* tagged: ("struct" | "variant" | "enum") [NAME] ["<" PATH ">"] [":" type] [members | labels]
 * ["align" "(" NUMBER ")"] */
static struct ctf_type parse_tagged(struct parser *parser)
{
	struct ctf_tokens *tokens = parser->tokens;
	const char *keyword = ctf_take(tokens).text;
	const char *tag = tokens->next.kind == CTF_TOKEN_WORD
				  ? joined(parser, keyword, ctf_take(tokens).text)
				  : NULL;
	struct ctf_type type = { !strcmp(keyword, "struct") ? CTF_STRUCT : CTF_VARIANT,
				 .alignment = 1 };
	const char *reference = NULL;

	if (ctf_accept(tokens, "<")) {
		reference = ctf_expect_kind(tokens, CTF_TOKEN_WORD).text;
		ctf_expect(tokens, ">");
	}
	bool has_body = !tag || ctf_sees(tokens, "{") || ctf_sees(tokens, ":");

	if (!has_body) {
		type = look_up(parser, tag);
	} else if (!strcmp(keyword, "enum")) {
		type = ctf_accept(tokens, ":") ? parse_type(parser) : look_up(parser, "int");
		parse_labels(parser, &type);
	} else {
		parse_members(parser, &type);
	}
	type.reference = reference ? reference : type.reference;
	if (has_body && ctf_accept(tokens, "align")) {
		ctf_expect(tokens, "(");
		type.alignment =
			checked_alignment(parser, ctf_expect_kind(tokens, CTF_TOKEN_NUMBER).number);
		ctf_expect(tokens, ")");
	}
	if (has_body && tag)
		define(parser, tag, type);
	return type;
}

/* type: ("integer" | "floating_point") scalar | "string" [scalar] | tagged | type-name */
static struct ctf_type parse_type(struct parser *parser)
{
	struct ctf_tokens *tokens = parser->tokens;
	struct ctf_type type = { CTF_STRING, .alignment = 8 };

	if (++parser->depth > CTF_DEEPEST_TYPE)
		ctf_fail(tokens, "types are nested more than %d deep", CTF_DEEPEST_TYPE);
	if (ctf_accept(tokens, "integer"))
		type = parse_scalar(parser, CTF_INTEGER);
	else if (ctf_accept(tokens, "floating_point"))
		type = parse_scalar(parser, CTF_FLOAT);
	else if (ctf_accept(tokens, "string"))
		type = ctf_sees(tokens, "{") ? parse_scalar(parser, CTF_STRING) : type;
	else if (ctf_sees(tokens, "struct") || ctf_sees(tokens, "variant") ||
		 ctf_sees(tokens, "enum"))
		type = parse_tagged(parser);
	else
		type = look_up(parser, parse_type_name(parser));
	parser->depth--;
	return type;
}

static void set_trace(struct ctf_metadata *metadata, const struct attribute *line)
{
	if (!strcmp(line->key, "byte_order"))
		metadata->order = order_named(line->value.text);
	else if (!strcmp(line->key, "uuid"))
		metadata->uuid = line->value.text;
	else if (!strcmp(line->key, "packet.header"))
		metadata->packet_header = line->type;
}

static void set_environment(struct ctf_metadata *metadata, const struct attribute *line)
{
	vector_push(&metadata->environment, { line->key, line->value.text });
}

static void set_clock(struct ctf_metadata *metadata, const struct attribute *line)
{
	struct ctf_clock *clock = &vector_last(&metadata->clocks);

	if (!strcmp(line->key, "name"))
		clock->name = line->value.text;
	else if (!strcmp(line->key, "uuid"))
		clock->uuid = line->value.text;
	else if (!strcmp(line->key, "freq"))
		clock->frequency = MAX(line->value.number, 1);
	else if (!strcmp(line->key, "offset_s"))
		clock->offset_seconds = (int64_t)line->value.number;
	else if (!strcmp(line->key, "offset"))
		clock->offset = (int64_t)line->value.number;
}

static void set_stream(struct ctf_metadata *metadata, const struct attribute *line)
{
	struct ctf_stream_class *stream = &vector_last(&metadata->streams);

	if (!strcmp(line->key, "id"))
		stream->id = line->value.number;
	else if (!strcmp(line->key, "packet.context"))
		stream->scopes[CTF_PACKET_CONTEXT] = line->type;
	else if (!strcmp(line->key, "event.header"))
		stream->scopes[CTF_EVENT_HEADER] = line->type;
	else if (!strcmp(line->key, "event.context"))
		stream->scopes[CTF_STREAM_CONTEXT] = line->type;
}

static void set_event(struct ctf_metadata *metadata, const struct attribute *line)
{
	struct ctf_event_class *event = &vector_last(&metadata->events);

	if (!strcmp(line->key, "name"))
		event->name = line->value.text;
	else if (!strcmp(line->key, "id"))
		event->id = line->value.number;
	else if (!strcmp(line->key, "stream_id"))
		event->stream_id = line->value.number;
	else if (!strcmp(line->key, "loglevel"))
		event->level = (int64_t)line->value.number;
	else if (!strcmp(line->key, "model.emf.uri"))
		event->uri = line->value.text;
	else if (!strcmp(line->key, "context"))
		event->scopes[CTF_EVENT_CONTEXT] = line->type;
	else if (!strcmp(line->key, "fields"))
		event->scopes[CTF_FIELDS] = line->type;
}

/* block: "{" attribute... "}" */
static void parse_block(struct parser *parser,
			void (*set)(struct ctf_metadata *metadata, const struct attribute *line))
{
	size_t outer_count = parser->definitions.count;

	ctf_expect(parser->tokens, "{");
	for (struct attribute line; parse_attribute(parser, &line);) {
		if (set)
			set(parser->metadata, &line);
	}
	parser->definitions.count = outer_count;
}

/* declaration: (KEYWORD block | type) ";" */
static void parse_declaration(struct parser *parser)
{
	struct ctf_metadata *metadata = parser->metadata;

	if (ctf_accept(parser->tokens, "trace")) {
		parse_block(parser, set_trace);
	} else if (ctf_accept(parser->tokens, "env")) {
		parse_block(parser, set_environment);
	} else if (ctf_accept(parser->tokens, "clock")) {
		vector_push(&metadata->clocks, { "", .frequency = SECOND });
		parse_block(parser, set_clock);
	} else if (ctf_accept(parser->tokens, "stream")) {
		vector_push(&metadata->streams, { 0 });
		parse_block(parser, set_stream);
	} else if (ctf_accept(parser->tokens, "event")) {
		vector_push(&metadata->events, { "", .stream_id = UINT64_MAX, .level = -1 });
		parse_block(parser, set_event);
	} else if (ctf_accept(parser->tokens, "callsite")) {
		parse_block(parser, NULL);
	} else {
		parse_type(parser);
	}
	ctf_expect(parser->tokens, ";");
}

struct error *ctf_parse(struct ctf_metadata *metadata, const char *text)
{
	struct ctf_tokens tokens = { text, text, .arena = &metadata->arena };
	struct parser parser = { &tokens, .metadata = metadata };

	ctf_take(&tokens);
	while (tokens.next.kind != CTF_TOKEN_END) {
		if (!parse_definition(&parser))
			parse_declaration(&parser);
	}
	if (!metadata->order)
		ctf_fail(&tokens, "there is no trace block with a byte order");
	vector_deinit(&parser.definitions);
	return tokens.error;
}
