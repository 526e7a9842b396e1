#include "model/identity/name_ordinals.h"

#include "base/memory.h"

void namesakes_deinit(struct namesakes *namesakes)
{
	map_deinit(&namesakes->counts);
	map_deinit(&namesakes->places);
}

uint32_t namesakes_ordinal(struct namesakes *namesakes, uint64_t label, uint64_t identity)
{
	uint64_t key = hash_mix(hash_mix(1, label), identity);
	uintptr_t place = (uintptr_t)map_get(&namesakes->places, key);

	if (!place) {
		place = (uintptr_t)map_get(&namesakes->counts, label) + 1;
		map_put(&namesakes->counts, label, (void *)place);
		map_put(&namesakes->places, key, (void *)place);
	}
	return (uint32_t)place - 1;
}

char *name_with_ordinal(const char *name, uint32_t ordinal)
{
	return ordinal ? string_format("%s #%u", name, ordinal + 1) : string_copy(name);
}
