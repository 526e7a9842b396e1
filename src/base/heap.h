/* A binary min-heap, for merging streams that are already sorted. */
#pragma once

#include "base/vector.h"

/* Of two items with one key, that at the lower address comes first. */
struct heap_entry {
	int64_t key;
	void *item;
};

typedef VECTOR(struct heap_entry) heap_vector;

static inline bool heap_precedes(struct heap_entry left, struct heap_entry right)
{
	return left.key < right.key || (left.key == right.key && left.item < right.item);
}

static inline void heap_add(heap_vector *heap, struct heap_entry entry)
{
	size_t at = heap->count;

	vector_push(heap, entry);
	for (; at && heap_precedes(entry, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = entry;
}

static inline void heap_replace_first(heap_vector *heap, struct heap_entry entry)
{
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count &&
			 heap_precedes(heap->items[child + 1], heap->items[child]);
		if (!heap_precedes(heap->items[child], entry))
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = entry;
}

static inline void heap_remove_first(heap_vector *heap)
{
	heap->count--;
	heap_replace_first(heap, heap->items[heap->count]);
}
