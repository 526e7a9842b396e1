/* A hash map from a 64-bit key to a pointer, for things that come and go. All zeroes is empty. */
#pragma once

#include "base/hash.h"

struct map_entry {
	uint64_t key;
	void *value; /* NULL in a free slot */
};

struct map {
	struct map_entry *entries;
	size_t capacity; /* zero or a power of two */
	size_t count;
};

void map_deinit(struct map *map);
/* Adds or replaces. `value` must not be NULL. */
void map_put(struct map *map, uint64_t key, void *value);
/* Returns what was there, or NULL. */
void *map_remove(struct map *map, uint64_t key);

/* The slot that holds `key`, or the free one where it would go. The map must have capacity. */
static inline struct map_entry *map_slot(const struct map *map, uint64_t key)
{
	for (size_t position = hash_mix(0, key);; position++) {
		struct map_entry *entry = &map->entries[position & (map->capacity - 1)];

		if (!entry->value || entry->key == key)
			return entry;
	}
}

static inline void *map_get(const struct map *map, uint64_t key)
{
	return map->count ? map_slot(map, key)->value : NULL;
}

static inline struct map_entry *map_next(const struct map *map, struct map_entry *after)
{
	for (size_t i = after ? (size_t)(after - map->entries) + 1 : 0; i < map->capacity; i++) {
		if (map->entries[i].value)
			return &map->entries[i];
	}
	return NULL;
}

/* The map must not gain or lose keys meanwhile. */
#define map_each(entry, map)                                                                       \
	for (struct map_entry *entry = map_next(map, NULL); /* NOLINT */                           \
	     entry; (entry) = map_next(map, entry))
