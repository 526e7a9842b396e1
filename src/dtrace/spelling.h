/* Finds the nearest known word to a misspelled one, for "did you mean". */
#pragma once

#include "base/common.h"

/* To initialize one, set `wrong` and zero the rest. */
struct d_guess {
	const char *wrong;
	const char *best; /* NULL while nothing is near enough */
	size_t distance;
};

void d_guess_offer(struct d_guess *guess, const char *word);
