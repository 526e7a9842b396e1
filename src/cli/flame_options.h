/* The flame graph options that `flame` and `diff` share, and the writing of the graph's file. */
#pragma once

#include "cli/options.h"
#include "views/flame/flame.h"

/* All zeroes is the default. */
struct flame_options {
	const char *path;
	struct flame_style style;
};

struct option_group flame_options(struct flame_options *flame);

/* With no path given, it takes stdout if that is redirected and `may_use_stdout`. */
MUST_CHECK struct error *flame_options_open_output(struct flame_options *flame, bool may_use_stdout,
						   struct output *output);
MUST_CHECK struct error *flame_options_write(const struct flame_options *flame,
					     const struct call_tree *tree, bool is_quiet,
					     struct output *output);
