#include "base/intern_table.h"

#define FIRST_SLOT_COUNT 64

void hash_index_deinit(struct hash_index *index)
{
	free(index->slots);
	*index = (struct hash_index){ 0 };
}

static void place(struct hash_slot *slots, size_t mask, struct hash_slot slot)
{
	size_t position = slot.hash;

	while (slots[position & mask].id_plus_one)
		position++;
	slots[position & mask] = slot;
}

static void grow(struct hash_index *index)
{
	size_t old_count = index->slots ? index->mask + 1 : 0;
	size_t new_count = old_count ? old_count * 2 : FIRST_SLOT_COUNT;
	struct hash_slot *slots = NEW_ARRAY(struct hash_slot, new_count);

	for (size_t i = 0; i < old_count; i++) {
		if (index->slots[i].id_plus_one)
			place(slots, new_count - 1, index->slots[i]);
	}
	free(index->slots);
	index->slots = slots;
	index->mask = new_count - 1;
}

void hash_index_append(struct hash_index *index, uint32_t hash)
{
	if (!index->slots || index->count * 4 >= index->mask * 3)
		grow(index);
	place(index->slots, index->mask, (struct hash_slot){ hash, (uint32_t)++index->count });
}
