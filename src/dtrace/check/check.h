/*
 * The semantic checker. From the parse tree it builds a typed tree, in which every name is
 * resolved, every node has a type, every conversion is explicit and constants are folded.
 */
#pragma once

#include "dtrace/script.h"

/* Checks the clauses in order, since an assignment declares a variable for what follows. */
void d_check(struct d_script *script);

/* Evaluates an integer constant expression for the parser. */
int64_t d_check_constant(struct d_script *script, const struct d_node *syntax, const char *what,
			 int64_t least, int64_t most);
/* Whether the name is that of a built-in variable or function. */
bool d_is_reserved(struct d_script *script, const char *name);
/* The name's prefix, self-> or this->, gives the variable's scope. The caller adds its keys. */
struct d_variable *d_add_variable(struct d_script *script, const char *at, const char *name,
				  struct d_type *type, bool has_keys);
