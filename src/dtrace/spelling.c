#include "dtrace/spelling.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"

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

bool d_parse_interval(const char *text, uint64_t *nanoseconds)
{
	static const struct {
		const char *brief;
		const char *full;
		uint64_t size;
	} units[] = {
		{ "ns", "nsec", 1 },
		{ "us", "usec", 1000 },
		{ "ms", "msec", MILLISECOND },
		{ "s", "sec", SECOND },
		{ "m", "min", 60 * SECOND },
		{ "h", "hour", 3600 * SECOND },
		{ "d", "day", 86400 * SECOND },
	};
	char *unit;
	uint64_t count = strtoull(text, &unit, 10);

	if (!isdigit((unsigned char)*text) || !count)
		return false;
	*nanoseconds = SECOND / count;
	if (!*unit || !strcasecmp(unit, "hz"))
		return *nanoseconds;
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		if (!strcasecmp(unit, units[i].brief) || !strcasecmp(unit, units[i].full))
			return !__builtin_mul_overflow(count, units[i].size, nanoseconds) &&
			       *nanoseconds <= INT64_MAX;
	}
	return false;
}
