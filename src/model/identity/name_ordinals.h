/* Numbers different things that would read alike, in the order in which they are met. */
#pragma once

#include "base/map.h"

/* All zeroes is empty. The values are counts, not pointers. */
struct namesakes {
	struct map counts; /* by label */
	struct map places; /* from 1, by label and identity */
};

void namesakes_deinit(struct namesakes *namesakes);
/* How many others had been met under `label` before this one first was. */
uint32_t namesakes_ordinal(struct namesakes *namesakes, uint64_t label, uint64_t identity);

/* "worker" for 0, "worker #2" for 1, and so on. The caller frees it. */
char *name_with_ordinal(const char *name, uint32_t ordinal);
