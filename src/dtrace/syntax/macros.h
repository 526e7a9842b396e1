/* Expands macro variables: $1, $$1, $target and the others. */
#pragma once

#include "dtrace/script.h"

/* Returns the value of the macro variable at *text, and steps over it. */
const char *d_take_macro(struct d_script *script, const char **text, const char *at);
/* Expands all macro variables in a probe description or a pragma. */
const char *d_expand_macros(struct d_script *script, const char *text, size_t length);
