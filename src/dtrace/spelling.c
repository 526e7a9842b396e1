#include "dtrace/spelling.h"

#include <ctype.h>
#include <string.h>

#define LONGEST_WORD 64

/* The edit distance, with a swap of neighbours as one edit. Case does not count. */
static size_t edits_between(const char *from, size_t rows, const char *to, size_t columns)
{
	uint8_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			if (!i || !j) {
				cost[i][j] = (uint8_t)(i + j);
				continue;
			}
			int change =
				cost[i - 1][j - 1] + (tolower(from[i - 1]) != tolower(to[j - 1]));

			if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
				change = MIN(change, cost[i - 2][j - 2] + 1);
			cost[i][j] = (uint8_t)MIN(change, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
		}
	}
	return cost[rows][columns];
}

void d_guess_offer(struct d_guess *guess, const char *word)
{
	size_t length = strlen(word);
	size_t wrong_length = strlen(guess->wrong);

	if (length > LONGEST_WORD || wrong_length > LONGEST_WORD)
		return;
	size_t distance = edits_between(guess->wrong, wrong_length, word, length);

	if (distance <= (wrong_length + 1) / 4 && (!guess->best || distance < guess->distance)) {
		guess->best = word;
		guess->distance = distance;
	}
}
