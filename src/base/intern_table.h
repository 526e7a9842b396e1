/*
 * An interning table: a vector with a hash index, in which equal keys get the same small id, and
 * ids count up from 0.
 *
 * An item's key is its leading bytes, which must hold no padding. Items may also be appended with
 * vector_push(); the index catches up on the next lookup, so a table that is only filled and read
 * never pays for one.
 */
#pragma once

#include "base/hash.h"
#include "base/vector.h"

struct hash_slot {
	uint32_t hash;
	uint32_t id_plus_one; /* 0 in a free slot */
};

/* Open addressing from a hash to the ids that have it. */
struct hash_index {
	struct hash_slot *slots;
	size_t mask;
	size_t count;
};

void hash_index_deinit(struct hash_index *index);
/* Gives `hash` the next id. */
void hash_index_append(struct hash_index *index, uint32_t hash);

/* Yields the ids that have `hash`. Start with *position equal to the hash. */
static inline bool hash_index_next(const struct hash_index *index, uint32_t hash, size_t *position,
				   uint32_t *id)
{
	if (!index->slots)
		return false;
	for (;;) {
		struct hash_slot slot = index->slots[(*position)++ & index->mask];

		if (!slot.id_plus_one)
			return false;
		if (slot.hash == hash) {
			*id = slot.id_plus_one - 1;
			return true;
		}
	}
}

#define INTERN_TABLE(type)                                                                         \
	struct {                                                                                   \
		type *items; /* NOLINT(bugprone-macro-parentheses) */                              \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
		struct hash_index index;                                                           \
	}

static inline void hash_index_update(struct hash_index *index, const void *items, size_t count,
				     size_t item_size, size_t key_size)
{
	while (index->count < count)
		hash_index_append(
			index, (uint32_t)hash_bytes((const char *)items + index->count * item_size,
						    key_size));
}

/* The id of the indexed item that has `key`, or `count` if none does. */
static inline uint32_t hash_index_find(const struct hash_index *index, const void *items,
				       size_t count, size_t item_size, const void *key,
				       size_t key_size)
{
	const char *bytes = items;
	uint32_t hash = (uint32_t)hash_bytes(key, key_size);
	size_t position = hash;
	uint32_t id;

	while (count && hash_index_next(index, hash, &position, &id)) {
		if (!memcmp(bytes + id * item_size, key, key_size))
			return id;
	}
	return (uint32_t)count;
}

/* The same for any item. */
static inline uint32_t intern_table_search(struct hash_index *index, const void *items,
					   size_t count, size_t item_size, const void *key,
					   size_t key_size)
{
	hash_index_update(index, items, count, item_size, key_size);
	return hash_index_find(index, items, count, item_size, key, key_size);
}

#define intern_table_update_index(table, key_size)                                                 \
	hash_index_update(&(table)->index, (table)->items, (table)->count,                         \
			  vector_item_size(table), key_size)

/* Changes nothing, so several threads may call it once the index is up to date. */
#define intern_table_find(table, item, key_size)                                                   \
	hash_index_find(&(table)->index, (table)->items, (table)->count, vector_item_size(table),  \
			item, key_size)

/* Padding holds whatever was there before, so equal keys would differ only now and then. */
#if defined(__SANITIZE_ADDRESS__) && __has_builtin(__builtin_clear_padding)
#define INTERN_TABLE_CHECK_KEY(table, key_size)                                                    \
	do {                                                                                       \
		__typeof__(*(table)->items) filled_;                                               \
		if ((table)->count)                                                                \
			break;                                                                     \
		memset(&filled_, 1, sizeof(filled_));                                              \
		__builtin_clear_padding(&filled_);                                                 \
		if (memchr(&filled_, 0, key_size))                                                 \
			__builtin_trap();                                                          \
	} while (0)
#else
#define INTERN_TABLE_CHECK_KEY(table, key_size) (void)0
#endif

/* The id of the item whose first `key_size` bytes match `*item`, which is added if there is none.
 */
#define intern_table_add(table, item, key_size)                                                    \
	({                                                                                         \
		INTERN_TABLE_CHECK_KEY(table, key_size);                                           \
		intern_table_update_index(table, key_size);                                        \
		uint32_t id_ = intern_table_find(table, item, key_size);                           \
		if (id_ == (table)->count)                                                         \
			vector_push(table, *(item));                                               \
		id_;                                                                               \
	})

#define intern_table_deinit(table)                                                                 \
	do {                                                                                       \
		vector_deinit(table);                                                              \
		hash_index_deinit(&(table)->index);                                                \
	} while (0)
