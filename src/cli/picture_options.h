/* The options of a flame graph, and where it goes. `flame` and `diff` share them. */
#pragma once

#include "cli/options.h"
#include "views/flame/flame.h"

/* All zeroes is the default. */
struct picture {
	const char *path;
	struct flame_style style;
};

struct option_group picture_options(struct picture *picture);

/* With no path given, it takes stdout if that is redirected and `may_use_stdout`. */
MUST_CHECK struct error *picture_open(struct picture *picture, bool may_use_stdout,
				      struct output *output);
MUST_CHECK struct error *picture_finish(const struct picture *picture, const struct call_tree *tree,
					bool is_quiet, struct output *output);
