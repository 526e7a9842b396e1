#include "model/identity/name_ordinals.h"

#include "base/memory.h"

void name_ordinals_deinit(struct name_ordinals *ordinals)
{
	map_deinit(&ordinals->counts);
	map_deinit(&ordinals->places);
}

uint32_t name_ordinals_get(struct name_ordinals *ordinals, uint64_t name_hash, uint64_t identity)
{
	uint64_t key = hash_mix(hash_mix(1, name_hash), identity);
	uintptr_t place = (uintptr_t)map_get(&ordinals->places, key);

	if (!place) {
		place = (uintptr_t)map_get(&ordinals->counts, name_hash) + 1;
		map_put(&ordinals->counts, name_hash, (void *)place);
		map_put(&ordinals->places, key, (void *)place);
	}
	return (uint32_t)place - 1;
}

char *name_with_ordinal(const char *name, uint32_t ordinal)
{
	return ordinal ? string_format("%s #%u", name, ordinal + 1) : string_copy(name);
}
