/* Directives: `#pragma D` and the other lines that start with #. */
#pragma once

#include "dtrace/script.h"

/* Sets the options that a source's pragmas name. The lexer then takes these lines as blank. */
void d_apply_directives(struct d_script *script, const struct d_source *source);
