#include "analysis/annotate/code_parts.h"

static bool is_requested(const struct code_query *query, const struct frame_cache *cache,
			 const struct frame *frame)
{
	if (query->is_exact && query->function)
		return !strcmp(query->function, frame_text(cache, frame->name));
	return !query->function || frame_is_meant(cache, frame, query->function);
}

static void add_row(struct code_parts *found, const struct stack_count *row,
		    const struct stack_counts *stack_counts, const struct code_query *query)
{
	const struct profile *profile = stack_counts->profile;
	location_id id = profile->stacks.items[row->stack].location;
	const struct location *location = &profile->locations.items[id];
	struct frame_range range = frames_of_location(&found->cache, id);
	const struct frame *frames = vector_from(&found->cache.frames, range.first);
	struct code_part key = { location->address - location->function_offset, location->module,
				 .name = frame_name_in_library(&found->cache,
							       &frames[range.count - 1]) };

	if (!filter_accepts_frame(stack_counts->filter, &found->cache, &frames[range.count - 1]))
		return;
	uint32_t index = intern_table_add(&found->parts, &key, offsetof(struct code_part, name));
	struct code_part *part = &found->parts.items[index];

	part->samples += row->samples;
	part->period += row->period;
	vector_push(&part->hits, { location->address, row->period });
	for (uint32_t i = 0; i < range.count; i++) {
		if (!is_requested(query, &found->cache, &frames[i]))
			continue;
		part->is_wanted = true;
		part->is_host = frames[i].is_inlined;
	}
}

static int compare_parts(const void *left, const void *right)
{
	const struct code_part *a = left;
	const struct code_part *b = right;

	return a->is_wanted != b->is_wanted ? COMPARE(b->is_wanted, a->is_wanted)
					    : COMPARE(b->period, a->period);
}

void code_parts_init(struct code_parts *found, const struct stack_counts *stack_counts,
		     const struct code_query *query)
{
	*found = (struct code_parts){ 0 };
	frame_cache_init(&found->cache, stack_counts->profile, true);
	vector_each(row, &stack_counts->rows) {
		if (row->event == query->event && !stack_count_is_not_sampled(stack_counts, row))
			add_row(found, row, stack_counts, query);
	}
	vector_sort(&found->parts, compare_parts);
	for (size_t i = 1; !query->function && i < found->parts.count; i++)
		found->parts.items[i].is_wanted = false;
}

void code_parts_deinit(struct code_parts *found)
{
	vector_each(part, &found->parts)
		vector_deinit(&part->hits);
	intern_table_deinit(&found->parts);
	frame_cache_deinit(&found->cache);
}
