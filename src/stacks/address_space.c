#include "stacks/address_space.h"

static void count_mapping(const struct mapping *mapping, int change)
{
	if (mapping->binary)
		mapping->binary->mapping_count += (size_t)change;
}

void address_space_deinit(struct address_space *space)
{
	vector_each(mapping, &space->mappings)
		count_mapping(mapping, -1);
	vector_deinit(&space->mappings);
}

void address_space_copy(struct address_space *copy, const struct address_space *original)
{
	copy->has_news = true;
	vector_each(mapping, &original->mappings) {
		vector_push(&copy->mappings, *mapping);
		count_mapping(mapping, 1);
	}
}

void address_space_map(struct address_space *space, const struct mapped_range *range,
		       struct binary *binary)
{
	struct mapping added = { range->start, range->start + range->size, binary,
				 range->offset - range->start, !binary };
	size_t first = vector_upper_bound(&space->mappings, added.start);
	size_t end = vector_upper_bound(&space->mappings, added.end - 1);
	struct mapping parts[3];
	size_t count = 0;

	if (added.end <= added.start) {
		count_mapping(&added, -1);
		return;
	}
	vector_reserve(&space->mappings, space->mappings.count + COUNT_OF(parts));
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
	memmove(mappings + first + count, mappings + end,
		(space->mappings.count - end) * sizeof(*mappings));
	memcpy(mappings + first, parts, count * sizeof(*parts));
	space->mappings.count = space->mappings.count + count - (end - first);
}

static void make_ready(struct mapping *mapping)
{
	struct binary *binary = mapping->binary;
	uint64_t to_linked = 0;

	mapping->is_ready = true;
	binary_load(binary);
	if (binary_is_generated(binary)) {
		count_mapping(mapping, -1);
		mapping->binary = NULL;
	} else if (binary->file &&
		   elf_file_code_shift(binary->file, mapping->start + mapping->shift,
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
		space->has_news = true;
	}
	space->recent = (size_t)(mapping - space->mappings.items);
	return mapping;
}
