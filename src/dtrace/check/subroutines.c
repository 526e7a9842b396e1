/* Checks calls of subroutines, such as copyinstr() and strjoin(): the calls that have a value. */
#include "base/text.h"
#include "dtrace/check/checker.h"

#define LONGEST_NUMBER 65 /* in base 2, with a terminator */
#define IPV6_SIZE 40
#define DENTRY_PATH_ROOM (256 + 4096 + 8)

enum result {
	GIVES_INT,
	GIVES_LONG,
	GIVES_SIZE,
	GIVES_STRING,
	GIVES_PART,   /* a string no longer than its string arguments together */
	GIVES_NUMBER, /* a number as a string of digits */
	GIVES_SHORT_STRING,
};

struct function {
	const char *name;
	const char *usage;
	/* s: a string. n: one that may be null. i: an int. l: a long. a: an address. */
	const char *parameters;
	size_t least;
	struct d_node *(*check)(struct d_checker *checker, const struct d_node *call,
				const struct function *function);
	const char *library_name;
	int variant;	  /* an enum result or an enum d_form */
	int64_t fallback; /* the default of the last argument */
};

void d_check_argument_count(struct d_checker *checker, const struct d_node *call, size_t least,
			    size_t most, const char *usage)
{
	if (call->list.count < least || call->list.count > most)
		d_fail(checker->script, d_position(checker, call),
		       "%s() has too %s arguments; write %s(%s)", call->left->text,
		       call->list.count < least ? "few" : "many", call->left->text, usage);
}

static struct d_node *check_argument(struct d_checker *checker, const struct d_node *call,
				     size_t index, char kind)
{
	struct d_script *script = checker->script;
	struct d_node *node = d_check_value(checker, call->list.items[index]);
	struct d_type *type = kind == 's' || kind == 'n' ? script->types.string
			      : kind == 'i'		 ? D_INT(script)
							 : D_LONG(script);

	if (kind == 'a' && node->type->kind != D_STRING &&
	    d_decay(checker, node)->type->kind == D_POINTER)
		return d_convert(checker, d_decay(checker, node), type);
	return d_convert_for(
		checker, node, type,
		d_format_text(script, "argument %zu of %s()", index + 1, call->left->text));
}

static d_nodes check_arguments(struct d_checker *checker, const struct d_node *call,
			       const struct function *function)
{
	d_nodes values = { 0 };

	for (size_t i = 0; function->parameters[i]; i++)
		d_push(checker->script, &values,
		       i < call->list.count
			       ? check_argument(checker, call, i, function->parameters[i])
			       : d_number(checker, call->at, D_LONG(checker->script),
					  (uint64_t)function->fallback));
	return values;
}

static struct d_node *call_library(struct d_checker *checker, const struct d_node *call,
				   const struct function *function)
{
	struct d_script *script = checker->script;
	struct d_node *node = D_NODE(checker, D_SUBROUTINE, d_position(checker, call),
				     .text = function->library_name, .type = script->types.string,
				     .list = check_arguments(checker, call, function));
	enum result result = (enum result)function->variant;
	uint64_t room = result == GIVES_NUMBER	       ? LONGEST_NUMBER
			: result == GIVES_SHORT_STRING ? IPV6_SIZE
			: result == GIVES_PART	       ? 0
						       : node->type->size;

	if (result < GIVES_STRING) {
		node->type = result == GIVES_INT
				     ? D_INT(script)
				     : d_integer_type(script, sizeof(long), result == GIVES_LONG);
		return node;
	}
	for (size_t i = 0; result == GIVES_PART && i < node->list.count; i++)
		room += node->list.items[i]->room;
	node->room = d_whole_words(MIN(room, node->type->size));
	node->value = result == GIVES_SHORT_STRING ? IPV6_SIZE : 0;
	node->may_be_null = result == GIVES_NUMBER && call->list.count > 1;
	return node;
}

static struct d_node *search(struct d_checker *checker, const struct d_node *call,
			     const struct function *function)
{
	struct d_node *node = call_library(checker, call, function);

	d_push(checker->script, &node->list,
	       d_number(checker, node->at, D_LONG(checker->script),
			function->fallback ? UINT64_MAX : 1));
	return node;
}

static struct d_node *tokenize(struct d_checker *checker, const struct d_node *call,
			       const struct function *function)
{
	struct d_node *node = call_library(checker, call, function);

	checker->script->uses_strtok = true;
	node->may_be_null = node->takes_null = true;
	d_push(checker->script, &node->list,
	       D_NODE(checker, D_BUILTIN, node->at, .operation = D_TOKEN_STATE,
		      .type = D_LONG(checker->script)));
	return node;
}

static struct d_node *call_dentry_path(struct d_checker *checker, const struct d_node *call,
				       const struct function *function)
{
	struct d_node *node = call_library(checker, call, function);

	d_push(checker->script, &node->list,
	       D_NODE(checker, D_BUILTIN, node->at, .operation = D_WORK_AREA,
		      .value = DENTRY_PATH_ROOM, .type = D_LONG(checker->script)));
	return node;
}

static struct d_node *read_thread_clock(struct d_checker *checker, const struct d_node *call,
					const struct function *function)
{
	checker->script->uses_thread_clocks = true;
	return call_library(checker, call, function);
}

static struct d_node *builtin(struct d_checker *checker, const struct d_node *call,
			      enum d_builtin operation, struct d_type *type, d_nodes arguments)
{
	return D_NODE(checker, D_BUILTIN, d_position(checker, call), .operation = operation,
		      .type = type, .list = arguments);
}

static struct d_node *copy_in(struct d_checker *checker, const struct d_node *call,
			      const struct function *function)
{
	struct d_script *script = checker->script;
	d_nodes arguments = check_arguments(checker, call, function);
	const struct d_node *size = arguments.items[1];

	if (size->kind == D_NUMBER && size->value > script->options.scratch_size)
		d_fail(script, size->at,
		       "this is more than a firing may copy; raise -x scratchsize");
	script->uses_copyin = checker->clause->reads_process = true;
	return builtin(checker, call, D_COPYIN, d_pointer_to(script, script->types.nothing),
		       arguments);
}

static struct d_node *copy_in_string(struct d_checker *checker, const struct d_node *call,
				     const struct function *function)
{
	struct d_type *type = checker->script->types.string;
	struct d_node *node =
		builtin(checker, call, D_COPYINSTR, type, check_arguments(checker, call, function));

	node->room = (uint32_t)type->size;
	checker->clause->reads_process = true;
	return node;
}

static struct d_node *random_number(struct d_checker *checker, const struct d_node *call,
				    const struct function *function)
{
	struct d_node *node =
		builtin(checker, call, D_HELPER, D_INT(checker->script), (d_nodes){ 0 });

	(void)function;
	node->value = BPF_FUNC_get_prandom_u32;
	return d_binary(checker, node->at, '&', node,
			d_number(checker, node->at, node->type, INT32_MAX));
}

static struct d_type *stack_or_symbol_type(struct d_checker *checker, enum d_type_kind kind,
					   int form, uint64_t frames)
{
	bool is_stack = form == D_FORM_FRAMES;
	uint64_t words = kind == D_KERNEL_STACK ? frames : 1U + (kind == D_USER_SYMBOL);

	checker->clause->needs_context |= kind == D_KERNEL_STACK;
	checker->clause->takes_user_stack |= kind == D_USER_STACK;
	checker->clause->reads_user_code |= kind == D_USER_STACK || kind == D_USER_SYMBOL;
	return D_NEW(checker->script, struct d_type, .kind = kind, .form = (enum d_form)form,
		     .name = is_stack ? "a stack" : "a symbol", .count = frames,
		     .size = words * sizeof(uint64_t), .is_complete = true);
}

static struct d_node *kernel_stack(struct d_checker *checker, const struct d_node *call,
				   const struct function *function)
{
	uint64_t frames = call->list.count ? (uint64_t)d_check_bounded(checker, call->list.items[0],
								       "the depth", 1, INT32_MAX)
					   : checker->script->options.kernel_frames;

	return builtin(checker, call, D_STACK,
		       stack_or_symbol_type(checker, D_KERNEL_STACK, function->variant,
					    MIN(frames, D_FRAME_LIMIT)),
		       (d_nodes){ 0 });
}

static struct d_node *user_stack(struct d_checker *checker, const struct d_node *call,
				 const struct function *function)
{
	uint64_t frames = checker->script->options.user_frames;

	if (call->list.count)
		frames = (uint64_t)d_check_bounded(checker, call->list.items[0], "the depth", 1,
						   INT32_MAX);
	if (call->list.count > 1)
		d_check_bounded(checker, call->list.items[1], "the room for names", 0, INT32_MAX);
	return builtin(checker, call, D_STACK,
		       stack_or_symbol_type(checker, D_USER_STACK, function->variant, frames),
		       (d_nodes){ 0 });
}

struct d_node *d_symbol(struct d_checker *checker, struct d_node *address, enum d_form form,
			bool is_user)
{
	struct d_node *node =
		D_NODE(checker, D_BUILTIN, address->at, .operation = D_SYMBOL,
		       .type = stack_or_symbol_type(
			       checker, is_user ? D_USER_SYMBOL : D_KERNEL_SYMBOL, (int)form, 0));

	d_push(checker->script, &node->list, address);
	if (is_user)
		d_push(checker->script, &node->list, d_check_built_in(checker, address->at, "pid"));
	return node;
}

static struct d_node *symbol(struct d_checker *checker, const struct d_node *call,
			     const struct function *function)
{
	const struct d_node *argument = call->list.items[0];
	bool is_user = *function->name == 'u';

	/* The unwinder knows the caller even where there are no frame pointers. */
	if (is_user && argument->kind == D_NAME && !strcmp(argument->text, "ucaller"))
		return builtin(checker, call, D_STACK,
			       stack_or_symbol_type(checker, D_USER_STACK, function->variant, 0),
			       (d_nodes){ 0 });
	return d_symbol(checker, check_argument(checker, call, 0, 'a'),
			(enum d_form)function->variant, is_user);
}

static const struct function functions[] = {
	{ "basename", "PATH", "s", 1, call_library, "d_basename", GIVES_PART, 0 },
	{ "cleanpath", "PATH", "s", 1, call_library, "d_cleanpath", GIVES_PART, 0 },
	{ "copyin", "ADDRESS, SIZE", "al", 2, copy_in, NULL, 0, 0 },
	{ "copyinstr", "ADDRESS[, SIZE]", "al", 1, copy_in_string, NULL, 0, INT32_MAX },
	{ "dirname", "PATH", "s", 1, call_library, "d_dirname", GIVES_PART, 0 },
	{ "func", "ADDRESS", "a", 1, symbol, NULL, D_FORM_FUNCTION, 0 },
	{ "index", "STRING, WANTED[, START]", "ssi", 2, search, "d_search", GIVES_INT, 0 },
	{ "jstack", "[FRAMES]", "ii", 0, user_stack, NULL, D_FORM_FRAMES, 0 },
	{ "lltostr", "NUMBER[, BASE]", "ll", 1, call_library, "d_lltostr", GIVES_NUMBER, 10 },
	{ "mod", "ADDRESS", "a", 1, symbol, NULL, D_FORM_MODULE, 0 },
	{ "rand", "", "", 0, random_number, NULL, 0, 0 },
	{ "rindex", "STRING, WANTED[, START]", "ssi", 2, search, "d_search", GIVES_INT, INT32_MAX },
	{ "stack", "[FRAMES]", "i", 0, kernel_stack, NULL, D_FORM_FRAMES, 0 },
	{ "strjoin", "FIRST, SECOND", "ss", 2, call_library, "d_strjoin", GIVES_PART, 0 },
	{ "strlen", "STRING", "s", 1, call_library, "d_strlen", GIVES_SIZE, 0 },
	{ "strtok", "STRING, DELIMITERS", "ns", 2, tokenize, "d_strtok", GIVES_STRING, 0 },
	{ "strtoll", "STRING[, BASE]", "sl", 1, call_library, "d_strtoll", GIVES_LONG, 10 },
	{ "substr", "STRING, START[, COUNT]", "sii", 2, call_library, "d_substr", GIVES_PART,
	  INT32_MAX },
	{ "sym", "ADDRESS", "a", 1, symbol, NULL, D_FORM_FUNCTION, 0 },
	{ "uaddr", "ADDRESS", "a", 1, symbol, NULL, D_FORM_ADDRESS, 0 },
	{ "ufunc", "ADDRESS", "a", 1, symbol, NULL, D_FORM_FUNCTION, 0 },
	{ "umod", "ADDRESS", "a", 1, symbol, NULL, D_FORM_MODULE, 0 },
	{ "ustack", "[FRAMES]", "ii", 0, user_stack, NULL, D_FORM_FRAMES, 0 },
	{ "usym", "ADDRESS", "a", 1, symbol, NULL, D_FORM_FUNCTION, 0 },
	/* Only for the prelude: */
	{ "__character", "", "l", 1, call_library, "d_character", GIVES_SHORT_STRING, 0 },
	{ "__climb", "", "lllll", 5, call_dentry_path, "d_climb", GIVES_STRING, 0 },
	{ "__descends", "", "llllllll", 8, call_library, "d_descends", GIVES_INT, 0 },
	{ "__join_arguments", "", "ll", 2, call_library, "d_join_arguments", GIVES_STRING, 0 },
	{ "__shift_case", "", "sll", 3, call_library, "d_shift_case", GIVES_PART, 0 },
	{ "__spell_ipv6", "", "ll", 2, call_library, "d_spell_ipv6", GIVES_SHORT_STRING, 0 },
	{ "__vtimestamp", "", "l", 1, read_thread_clock, "d_vtimestamp", GIVES_SIZE, 0 },
};

static const struct function *find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(functions); i++) {
		if (!strcmp(functions[i].name, name))
			return &functions[i];
	}
	return NULL;
}

bool d_is_function(const char *name)
{
	return find(name);
}

static const char *why_missing(const char *name)
{
	if (TEXT_IS_ANY(name, "speculation", "speculate", "commit", "discard"))
		return "it has no speculative tracing; keep the data in self-> variables, and "
		       "print it "
		       "later";
	if (TEXT_IS_ANY(name, "alloca", "bcopy", "copyinto"))
		return "it needs the memory of alloca(); use copyin(), or a this-> variable";
	if (TEXT_IS_ANY(name, "breakpoint", "chill", "copyout", "copyoutstr", "panic"))
		return "it could harm what it observes; leave it out";
	if (TEXT_IS_ANY(name, "print", "pcap"))
		return "it needs a printer of its own; use printf() or tracemem()";
	return NULL;
}

static _Noreturn void refuse(struct d_checker *checker, const struct d_node *call)
{
	struct d_script *script = checker->script;
	const char *name = call->left->text;
	struct d_guess guess = { .wrong = name };

	if (why_missing(name))
		d_fail(script, call->at, "Sonde does not have %s(), as %s", name,
		       why_missing(name));
	if (d_is_action(name))
		d_fail(script, call->at,
		       "%s() is an action, and has no value; make it a statement of its own", name);
	if (d_is_aggregator(name))
		d_fail(script, call->at,
		       "%s() aggregates; assign it to an aggregation, as in @a = %s(...)", name,
		       name);
	for (size_t i = 0; *functions[i].name != '_'; i++)
		d_guess_offer(&guess, functions[i].name);
	d_offer_actions(&guess);
	if (guess.best)
		d_fail(script, call->at, "there is no function '%s'; did you mean '%s'?", name,
		       guess.best);
	d_fail(script, call->at,
	       "there is no function '%s'; docs/reference/d-language.md lists them", name);
}

struct d_node *d_check_call(struct d_checker *checker, const struct d_node *syntax)
{
	struct d_script *script = checker->script;

	if (syntax->left->kind != D_NAME)
		d_fail(script, syntax->at, "only a built-in function can be called; give its name");
	const char *name = syntax->left->text;
	const struct function *function = find(name);
	struct d_identifier *identifier = d_look_up(script, d_format_text(script, "%s()", name));
	d_nodes arguments = { 0 };

	if ((!function && !identifier) || (*name == '_' && !checker->expansion.use))
		refuse(checker, syntax);
	if (function) {
		d_check_argument_count(checker, syntax, function->least,
				       strlen(function->parameters), function->usage);
		return function->check(checker, syntax, function);
	}
	vector_each(argument, &syntax->list)
		d_push(script, &arguments, d_check_value(checker, *argument));
	return d_expand(checker, d_position(checker, syntax), identifier->definition, arguments);
}
