/* Draws a flame graph as one self-contained, interactive SVG. */
#pragma once

#include "base/output.h"
#include "views/call_tree.h"
#include "views/palette.h"

struct flame_style {
	const char *title; /* NULL for the recording's target */
	const struct palette *palette;
	bool is_icicle; /* the root at the top */
};

/* Writes an HTML page around the SVG if the output's name ends in .html. Returns the weight drawn.
 */
uint64_t flame_write(const struct tally *tally, struct call_tree_shape shape,
		     struct flame_style style, struct output *output);
