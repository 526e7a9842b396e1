#include "base/map.h"

#include "base/memory.h"

#define FIRST_CAPACITY 16

void map_deinit(struct map *map)
{
	free(map->entries);
	*map = (struct map){ 0 };
}

static void grow(struct map *map)
{
	struct map grown = { .capacity = MAX(map->capacity * 2, FIRST_CAPACITY),
			     .count = map->count };

	grown.entries = NEW_ARRAY(struct map_entry, grown.capacity);
	map_each(entry, map)
		*map_slot(&grown, entry->key) = *entry;
	free(map->entries);
	*map = grown;
}

void map_put(struct map *map, uint64_t key, void *value)
{
	if (map->count * 4 >= map->capacity * 3)
		grow(map);
	struct map_entry *entry = map_slot(map, key);

	map->count += !entry->value;
	*entry = (struct map_entry){ key, value };
}

void *map_remove(struct map *map, uint64_t key)
{
	struct map_entry *hole = map->count ? map_slot(map, key) : NULL;
	void *removed = hole ? hole->value : NULL;

	if (!removed)
		return NULL;
	hole->value = NULL;
	map->count--;

	/* Entries that probed past the hole must be placed again, or lookups would stop short. */
	for (size_t position = (size_t)(hole - map->entries) + 1;; position++) {
		struct map_entry *follower = &map->entries[position & (map->capacity - 1)];
		struct map_entry moved = *follower;

		if (!moved.value)
			return removed;
		follower->value = NULL;
		*map_slot(map, moved.key) = moved;
	}
}
