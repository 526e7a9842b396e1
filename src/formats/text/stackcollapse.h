/* Folds `perf script`'s output exactly as stackcollapse-perf.pl does, for `sonde fold --compat`. */
#pragma once

#include "base/output.h"
#include "formats/text/stackcollapse_names.h"

/* The names are the input's own bytes, unless the output is a terminal. */
void collapse_perf_script(struct input *input, const struct collapse_style *style,
			  struct output *output);
