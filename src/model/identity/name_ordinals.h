/* Numbers different things of one name in the order in which they are met: "worker #2". */
#pragma once

#include "base/map.h"

/* All zeroes is empty. The values are counts, not pointers. */
struct name_ordinals {
	struct map counts; /* by name */
	struct map places; /* from 1, by name and identity */
};

void name_ordinals_deinit(struct name_ordinals *ordinals);
/* How many other identities had been seen under `name_hash` before this one. */
uint32_t name_ordinals_get(struct name_ordinals *ordinals, uint64_t name_hash, uint64_t identity);

/* "worker" for 0, "worker #2" for 1, and so on. The caller frees it. */
char *name_with_ordinal(const char *name, uint32_t ordinal);
