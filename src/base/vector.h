/* A growing array of any type. All zeroes is an empty vector. Growth moves the items. */
#pragma once

#include "base/memory.h"

#define VECTOR(type)                                                                               \
	struct {                                                                                   \
		type *items; /* NOLINT(bugprone-macro-parentheses) */                              \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
	}

/* Returns `items` with room for `wanted`, growing geometrically. */
static inline void *array_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	if (wanted <= *capacity)
		return items;
	*capacity = MAX(wanted, *capacity + *capacity / 2 + 8);
	return reallocate(items, *capacity, item_size);
}

#define vector_item_size(vector) sizeof(__typeof__(*(vector)->items))

#define vector_reserve(vector, wanted)                                                             \
	((vector)->items = array_reserve((vector)->items, &(vector)->capacity, wanted,             \
					 vector_item_size(vector)))

#define vector_push(vector, ...)                                                                   \
	do {                                                                                       \
		__typeof__(*(vector)->items) pushed_ = __VA_ARGS__;                                \
		vector_reserve(vector, (vector)->count + 1);                                       \
		(vector)->items[(vector)->count++] = pushed_;                                      \
	} while (0)

/*
 * For a vector that is indexed by id: a pointer to the item, after growing to it with zeroes. Bound
 * an untrusted index first. The other side of an assignment must not grow the vector.
 */
#define vector_slot(vector, index)                                                                 \
	({                                                                                         \
		size_t slot_ = (index);                                                            \
		while ((vector)->count <= slot_)                                                   \
			vector_push(vector, { 0 });                                                \
		&(vector)->items[slot_];                                                           \
	})

/* The item at `index`, or zero past the end. */
#define vector_at_or_zero(vector, index)                                                           \
	({                                                                                         \
		size_t at_ = (index);                                                              \
		at_ < (vector)->count ? (vector)->items[at_] : 0;                                  \
	})

/* The items from `first` on. C forbids adding even zero to an empty vector's NULL. */
#define vector_from(vector, first) ((vector)->items ? (vector)->items + (first) : NULL)

#define vector_last(vector) ((vector)->items[(vector)->count - 1])

/* Declares `item` as a pointer to each item in turn. */
#define vector_each(item, vector)                                                                  \
	for (__typeof__(*(vector)->items) *item = (vector)->items; /* NOLINT */                    \
	     (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define vector_sort(vector, compare)                                                               \
	do {                                                                                       \
		if ((vector)->count > 1)                                                           \
			qsort((vector)->items, (vector)->count, vector_item_size(vector),          \
			      compare);                                                            \
	} while (0)

#define vector_deinit(vector)                                                                      \
	do {                                                                                       \
		free((vector)->items);                                                             \
		(vector)->items = NULL;                                                            \
		(vector)->count = (vector)->capacity = 0;                                          \
	} while (0)

/* Declares a local vector that is freed with its scope. */
#define LOCAL_VECTOR(type, name) CLEANUP(free_pointer_at) VECTOR(type) name = { 0 } /* NOLINT */

typedef VECTOR(uint32_t) id_vector;
/* Borrowed strings. */
typedef VECTOR(const char *) text_vector;

/*
 * For items that begin with a uint64_t and are sorted by it: how many have a key of at most `key`.
 * The item before that index is the one that may cover an address.
 */
static inline size_t array_upper_bound(const void *items, size_t count, size_t item_size,
				       uint64_t key)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * item_size) <= key)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

#define vector_upper_bound(vector, key)                                                            \
	array_upper_bound((vector)->items, (vector)->count, vector_item_size(vector), key)

/* The last item whose leading uint64_t is at most `key`, or NULL. */
#define vector_floor(vector, key)                                                                  \
	({                                                                                         \
		size_t above_ = vector_upper_bound(vector, key);                                   \
		above_ ? &(vector)->items[above_ - 1] : NULL;                                      \
	})

/* The qsort order that vector_floor() needs. */
static inline int compare_leading_u64(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}
