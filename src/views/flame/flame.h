/* Draws a flame graph as one self-contained, interactive SVG. */
#pragma once

#include "analysis/call_graph/call_tree.h"
#include "analysis/notes.h"
#include "base/output.h"
#include "views/flame/palette.h"

/* Where a field is 0 or NULL, it has a default. */
struct flame_style {
	const char *title;
	const char *subtitle;
	const struct notes *notes; /* under the subtitle */
	const char *unit;	   /* of the weights */
	const struct palette *palette;
	uint64_t width; /* in pixels; else it fills the window */
	uint64_t row_height;
	double least_width; /* frames narrower than this many pixels are left out */
	double least_percent;
	unsigned decimals;  /* of the weights */
	bool is_icicle;	    /* the root at the top */
	bool is_reversed;   /* the tree starts at the innermost frames */
	bool is_comparison; /* a differential flame graph */
	bool is_wall_clock; /* so colours tell running from waiting */
};

bool flame_is_page(const char *path);
/* Whether the name ends in .svg or .html. */
bool flame_is_picture(const char *path);

/* Writes an HTML page around the SVG if the output's name ends in .html. */
void flame_write(const struct call_tree *tree, struct flame_style style, struct output *output);
/* A subtitle that says how much was sampled, and how well. The caller frees it. */
char *flame_describe(const struct stack_counts *stack_counts, uint16_t event);
