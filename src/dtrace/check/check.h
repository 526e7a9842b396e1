/*
 * Gives D its meaning: from the parser's tree it builds a second one in which every name is
 * resolved, every node has a type, every conversion is spelled out and constants are folded.
 */
#pragma once

#include "dtrace/script.h"

/* Checks the clauses in order, since an assignment declares a variable for what follows. */
void d_check(struct d_script *script);

/* For the parser: */
int64_t d_check_constant(struct d_script *script, const struct d_node *syntax, const char *what,
			 int64_t least, int64_t most);
/* Whether it is a built-in variable or function. */
bool d_is_reserved(struct d_script *script, const char *name);
/* The name gives its scope. The caller adds its keys. */
struct d_variable *d_add_variable(struct d_script *script, const char *at, const char *name,
				  struct d_type *type, bool has_keys);
