/*
 * The checker's internal interface. A parameter named `syntax` is a node of the parse tree; all
 * other nodes are of the typed tree.
 */
#pragma once

#include "dtrace/check/check.h"
#include "dtrace/spelling.h"
#include "dtrace/types.h"

struct d_parameter {
	const char *name;
	struct d_node *value;
};

/* The inline that is being expanded, if any. */
struct d_expansion {
	VECTOR(struct d_parameter) parameters;
	const char *use; /* where the script uses the inline, if it is the prelude's; else NULL */
};

struct d_checker {
	struct d_script *script;
	struct d_clause *clause;
	struct d_expansion expansion;
	unsigned depth;
	size_t work;
	bool is_conditional;
};

#define D_NODE(checker, what, where, ...)                                                          \
	D_NEW((checker)->script, struct d_node, .kind = (what), .at = (where), __VA_ARGS__)

/* The source position for a typed node: in the user's script, never in the prelude. */
static inline const char *d_position(const struct d_checker *checker, const struct d_node *syntax)
{
	return checker->expansion.use ? checker->expansion.use : syntax->at;
}

/* expression.c */
struct d_node *d_check_expression(struct d_checker *checker, const struct d_node *syntax);
/* The same, but refuses an expression that has no value. */
struct d_node *d_check_recorded(struct d_checker *checker, const struct d_node *syntax);
/* The same, but also refuses stacks and symbols, which can only be recorded. */
struct d_node *d_check_value(struct d_checker *checker, const struct d_node *syntax);
struct d_node *d_check_integer(struct d_checker *checker, const struct d_node *syntax);
struct d_node *d_check_condition(struct d_checker *checker, const struct d_node *syntax);
int64_t d_check_bounded(struct d_checker *checker, const struct d_node *syntax, const char *what,
			int64_t least, int64_t most);

/* conversions.c */
struct d_node *d_number(struct d_checker *checker, const char *at, struct d_type *type,
			uint64_t value);
struct d_node *d_text(struct d_checker *checker, const char *at, const char *text);
/* Converts between types that fit a register. Always truncates to the new type. */
struct d_node *d_convert(struct d_checker *checker, struct d_node *node, struct d_type *type);
/* The same, but leaves alone a node that has that type. */
struct d_node *d_coerce(struct d_checker *checker, struct d_node *node, struct d_type *type);
/* Turns an array, a string or a function into a pointer to it, and leaves all else as it is. */
struct d_node *d_decay(struct d_checker *checker, struct d_node *node);
/* Converts a string, a char array or pointer, or null to a string. NULL for anything else. */
struct d_node *d_try_string(struct d_checker *checker, struct d_node *node);
struct d_node *d_cast(struct d_checker *checker, const char *at, struct d_node *node,
		      struct d_type *type);
/* Converts as an assignment does. `what` names the receiver in an error. */
struct d_node *d_convert_for(struct d_checker *checker, struct d_node *node, struct d_type *type,
			     const char *what);
/*
 * Converts a value for a record or a key: an integer is truncated, a char array becomes a string.
 */
struct d_node *d_as_recorded(struct d_checker *checker, struct d_node *node);
struct d_node *d_dereference(struct d_checker *checker, const char *at, struct d_node *pointer);
/* Marks a string that is loaded from memory as taking all of strsize, and as possibly null. */
struct d_node *d_stored(struct d_node *node);

/* The outermost object that a member or an element is a part of. */
static inline const struct d_node *d_whole_of(const struct d_node *node)
{
	while (node->kind == D_FIELD || node->kind == D_ELEMENT)
		node = node->left;
	return node;
}

static inline bool d_is_null(const struct d_node *node)
{
	return node->kind == D_NUMBER && !node->value && d_is_scalar(node->type);
}

/* operators.c */
/* Turns a string that may be null, such as a self-> variable, into a test that it is not. */
struct d_node *d_as_truth(struct d_checker *checker, struct d_node *node);
struct d_node *d_unary(struct d_checker *checker, const char *at, int operation,
		       struct d_node *operand);
struct d_node *d_binary(struct d_checker *checker, const char *at, int operation,
			struct d_node *left, struct d_node *right);
struct d_node *d_choice(struct d_checker *checker, const char *at, struct d_node *condition,
			struct d_node *first, struct d_node *second);

/* names.c */
struct d_node *d_check_name(struct d_checker *checker, const struct d_node *syntax);
/* Checks NAME[...]; NULL if the name takes no keys. */
struct d_node *d_check_keyed(struct d_checker *checker, const struct d_node *syntax);
bool d_is_defined(struct d_checker *checker, const char *name);
struct d_node *d_expand(struct d_checker *checker, const char *at, struct d_inline *definition,
			d_nodes arguments);
/* Expands a variable of the prelude, such as `pid`. */
struct d_node *d_check_built_in(struct d_checker *checker, const char *at, const char *name);
_Noreturn void d_fail_undefined(struct d_checker *checker, const struct d_node *syntax);

/* builtin_variables.c */
/* NULL if there is none of that name. */
struct d_node *d_builtin_variable(struct d_checker *checker, const char *at, const char *name);
bool d_is_builtin_variable(const char *name);
bool d_builtin_constant(const char *name, int64_t *value);
void d_offer_builtin_variables(struct d_guess *guess);
int64_t d_check_subscript(struct d_checker *checker, const struct d_node *syntax, int64_t count);
struct d_node *d_check_user_register(struct d_checker *checker, const struct d_node *syntax);

/* arguments.c */
struct d_node *d_check_typed_argument(struct d_checker *checker, const struct d_node *syntax);

/* assignments.c */
struct d_node *d_check_assignment(struct d_checker *checker, const struct d_node *syntax);
struct d_node *d_check_increment(struct d_checker *checker, const struct d_node *syntax);
/* Checks the keys of an array or an aggregation. The first use gives them their types. */
d_nodes d_check_keys(struct d_checker *checker, const struct d_node *syntax, d_fields *keys,
		     bool is_first);
void d_count_entry(struct d_checker *checker, struct d_entries *entries, uint64_t most);

/* subroutines.c */
struct d_node *d_check_call(struct d_checker *checker, const struct d_node *syntax);
bool d_is_function(const char *name);
struct d_node *d_symbol(struct d_checker *checker, struct d_node *address, enum d_form form,
			bool is_user);
void d_check_argument_count(struct d_checker *checker, const struct d_node *call, size_t least,
			    size_t most, const char *usage);

/* actions.c */
/* NULL if the call is of no action. */
struct d_node *d_check_action(struct d_checker *checker, const struct d_node *call);
bool d_is_action(const char *name);
void d_offer_actions(struct d_guess *guess);
struct d_node *d_trace(struct d_checker *checker, struct d_node *value);
/* With `is_recorded`, the action gets a part of the clause's record. */
struct d_node *d_add_action(struct d_checker *checker, const char *at, struct d_action action,
			    bool is_recorded);

/* aggregations.c */
/* NULL if the statement assigns to no aggregation. */
struct d_node *d_check_aggregating(struct d_checker *checker, const struct d_node *syntax);
bool d_is_aggregator(const char *name);

/* formats.c */
d_format d_check_format(struct d_checker *checker, const struct d_node *syntax);
/* Checks a call's arguments from the second on, and converts them as the format takes them. */
d_nodes d_check_format_arguments(struct d_checker *checker, const struct d_node *call,
				 d_format format);
void d_check_format_keys(struct d_checker *checker, const char *at, const struct d_action *action);
