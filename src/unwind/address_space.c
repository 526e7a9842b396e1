#include "unwind/address_space.h"

/* A new mapping, and what is left on each side of one that it splits. */
#define MOST_PARTS 3

/* Not atomic: only a profile's own thread changes address spaces, and Sonde has one such thread. */
static uint64_t last_version;

static void count_mapping(const struct mapping *mapping, int change)
{
	if (mapping->binary)
		mapping->binary->mapping_count += (size_t)change;
}

void address_space_deinit(struct address_space *space)
{
	vector_each(mapping, &space->mappings)
		count_mapping(mapping, -1);
	free(space->storage);
	*space = (struct address_space){ 0 };
}

/* Moves these mappings into the middle of new storage. */
static void store(struct address_space *space, const struct mapping *mappings, size_t count)
{
	size_t room = count / 2 + MOST_PARTS;
	struct mapping *storage = NEW_ARRAY(struct mapping, room + count + room);

	if (count)
		memcpy(storage + room, mappings, count * sizeof(*mappings));
	free(space->storage);
	space->storage = storage;
	space->capacity = room + count + room;
	space->mappings.items = storage + room;
	space->mappings.count = count;
}

static void make_room(struct address_space *space)
{
	size_t before = space->storage ? (size_t)(space->mappings.items - space->storage) : 0;

	if (MIN(before, space->capacity - before - space->mappings.count) < MOST_PARTS)
		store(space, space->mappings.items, space->mappings.count);
}

/* Resizes the run from `first` to `end` to `count` mappings, by moving the shorter side. */
static void resize_run(struct address_space *space, size_t first, size_t end, size_t count)
{
	struct mapping *mappings = space->mappings.items;
	size_t after = space->mappings.count - end;

	if (count == end - first)
		return;
	if (first < after) {
		space->mappings.items = mappings + end - count - first;
		memmove(space->mappings.items, mappings, first * sizeof(*mappings));
	} else {
		memmove(mappings + first + count, mappings + end, after * sizeof(*mappings));
	}
	space->mappings.count = first + count + after;
}

void address_space_copy(struct address_space *copy, const struct address_space *original)
{
	copy->has_new_binaries = true;
	copy->version = ++last_version;
	store(copy, original->mappings.items, original->mappings.count);
	vector_each(mapping, &copy->mappings)
		count_mapping(mapping, 1);
}

struct mapping *address_space_map(struct address_space *space, const struct mapped_range *range,
				  struct binary *binary)
{
	struct mapping added = { range->start, range->start + range->size, binary,
				 range->offset - range->start, .is_ready = !binary };
	size_t first = vector_upper_bound(&space->mappings, added.start);
	size_t end = vector_upper_bound(&space->mappings, added.end - 1);
	struct mapping parts[MOST_PARTS];
	size_t count = 0;

	if (added.end <= added.start) {
		count_mapping(&added, -1);
		return NULL;
	}
	space->version = ++last_version;
	make_room(space);
	struct mapping *mappings = space->mappings.items;

	first -= first && mappings[first - 1].end > added.start;
	if (first < end && mappings[first].start < added.start) {
		parts[count] = mappings[first];
		parts[count].end = added.start;
		count_mapping(&parts[count++], 1);
	}
	parts[count++] = added;
	if (first < end && mappings[end - 1].end > added.end) {
		parts[count] = mappings[end - 1];
		parts[count].start = added.end;
		count_mapping(&parts[count++], 1);
	}
	for (size_t i = first; i < end; i++)
		count_mapping(&mappings[i], -1);
	resize_run(space, first, end, count);
	memcpy(space->mappings.items + first, parts, count * sizeof(*parts));
	return vector_floor(&space->mappings, added.start);
}

const struct mapping *address_space_file_in(const struct address_space *space,
					    const struct mapped_range *range)
{
	size_t above = vector_upper_bound(&space->mappings, range->start);

	for (size_t i = above ? above - 1 : 0; i < space->mappings.count; i++) {
		const struct mapping *mapping = &space->mappings.items[i];

		if (mapping->start >= range->start + range->size)
			break;
		if (mapping->binary && mapping->end > range->start)
			return mapping;
	}
	return NULL;
}

void address_space_keep_files(struct address_space *space, const id_vector *places)
{
	size_t next_place = 0;
	size_t kept = 0;

	for (size_t i = 0; i < space->mappings.count; i++) {
		struct mapping mapping = space->mappings.items[i];
		bool is_listed = next_place < places->count && places->items[next_place] == i;

		next_place += is_listed;
		if (is_listed || !mapping.binary)
			space->mappings.items[kept++] = mapping;
		else
			count_mapping(&mapping, -1);
	}
	space->mappings.count = kept;
	space->version = ++last_version;
}

static void make_ready(struct mapping *mapping)
{
	struct binary *binary =
		binaries_settle(mapping->binary, mapping->start, mapping->end - mapping->start);
	uint64_t to_linked = 0;

	count_mapping(mapping, -1);
	mapping->binary = binary;
	count_mapping(mapping, 1);
	mapping->is_ready = !binary->stand_in;
	binary_load(binary);
	if (binary_is_generated(binary)) {
		count_mapping(mapping, -1);
		mapping->binary = NULL;
		mapping->is_ready = true;
	} else if (binary->file && elf_file_code_bias(binary->file, mapping->start + mapping->shift,
						      mapping->end - mapping->start, &to_linked)) {
		mapping->shift += to_linked;
	}
}

const struct mapping *address_space_search(struct address_space *space, uint64_t address)
{
	struct mapping *mapping = vector_floor(&space->mappings, address);

	if (!mapping || address >= mapping->end)
		return NULL;
	if (!mapping->is_ready) {
		make_ready(mapping);
		space->has_new_binaries |= mapping->is_ready;
	}
	space->recent = (size_t)(mapping - space->mappings.items);
	return mapping;
}
