/* $1, $$1, $target and the other macro variables. */
#pragma once

#include "dtrace/script.h"

/* Gives the value of the macro at *text, and steps over it. */
const char *d_take_macro(struct d_script *script, const char **text, const char *at);
/* For a probe description or a pragma. */
const char *d_expand_macros(struct d_script *script, const char *text, size_t length);
