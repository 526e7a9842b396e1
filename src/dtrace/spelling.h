/* Words as D's users spell, and misspell, them. */
#pragma once

#include "base/common.h"

/* Looks for the word that was meant. Start with `wrong` alone. */
struct d_guess {
	const char *wrong;
	const char *best; /* NULL while nothing is near enough */
	size_t distance;
};

void d_guess_offer(struct d_guess *guess, const char *word);

/* A rate such as 97 or 10hz, or a period such as 5ms or 1sec. */
bool d_parse_interval(const char *text, uint64_t *nanoseconds);
