/* The executable mappings of one process, at one time. All zeroes is an empty space. */
#pragma once

#include "unwind/binary_cache.h"

struct mapping {
	uint64_t start;
	uint64_t end;
	struct binary *binary; /* NULL for generated code */
	/* Added to an address, gives the link-time address; until `is_ready`, the file offset. */
	uint64_t shift;
	bool is_ready;	     /* never while its binary is a stand-in */
	bool reuses_address; /* it replaced a file's mapping; the caller sets this */
};

struct address_space {
	struct {
		struct mapping *items;
		size_t count;
	} mappings; /* sorted and disjoint */
	/* The kernel allocates addresses downwards and lists them upwards: both ends have room. */
	struct mapping *storage;
	size_t capacity;
	size_t recent;
	/* changes with the mappings, and is unique among all spaces; 0 while empty */
	uint64_t version;
	bool has_new_binaries; /* since runtime_set_discover() last ran */
};

void address_space_deinit(struct address_space *space);
/* Fills an empty space. */
void address_space_copy(struct address_space *copy, const struct address_space *original);

/*
 * Takes over one reference to `binary`. The new mapping replaces whatever it overlaps. Returns NULL
 * for an empty range.
 */
struct mapping *address_space_map(struct address_space *space, const struct mapped_range *range,
				  struct binary *binary);
/* The first mapping of a file that overlaps the range, or NULL. It loads nothing. */
const struct mapping *address_space_file_in(const struct address_space *space,
					    const struct mapped_range *range);
/* Removes the mappings of files, except those at these indexes, which are sorted. */
void address_space_keep_files(struct address_space *space, const id_vector *places);
/* The mapping at an address, with its binary loaded; or NULL. */
const struct mapping *address_space_search(struct address_space *space, uint64_t address);

static inline const struct mapping *address_space_find(struct address_space *space,
						       uint64_t address)
{
	if (space->recent < space->mappings.count) {
		const struct mapping *recent = &space->mappings.items[space->recent];

		if (address >= recent->start && address < recent->end && recent->is_ready)
			return recent;
	}
	return address_space_search(space, address);
}
