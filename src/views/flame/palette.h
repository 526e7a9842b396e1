/* Flame graph colours. The hue tells the kind of code; the name picks a shade, the same each time.
 */
#pragma once

#include "model/profile.h"

struct palette;

#define PALETTE_NAMES                                                                              \
	"hot, mem, io, wakeup, chain, java, js, perl, red, orange, yellow, green, aqua, blue, "    \
	"purple"

/* NULL as the name gives the default. NULL if there is no such palette. */
const struct palette *palette_find(const char *name);
/* As 0xRRGGBB. */
uint32_t palette_colour(const struct palette *palette, enum module_kind kind, const char *name);

/* For the wall clock: from warm for running, to cold as the share of waiting goes to 1. */
uint32_t palette_wall_colour(enum module_kind kind, const char *name, double waiting);

#define VANISHED_COLOUR 0xb59be0
/* From -1, blue, through grey to 1, red. */
uint32_t palette_change_colour(double change);
