#include "model/timeline/timeline.h"

#include "model/timeline/lanes.h"

void timeline_init(struct timeline *timeline)
{
	*timeline = (struct timeline){ 0 };
	strings_init(&timeline->strings);
	function_set_init(&timeline->function_set);
	timeline_intern_frame(
		timeline,
		(struct timeline_function){ timeline_intern(timeline, "all"), .kind = THREAD_ROOT },
		(struct timeline_frame){ 0 });
	vector_push(&timeline->stacks, { UINT32_MAX, 0 });
	label_table_init(&timeline->label_sets);
}

void timeline_deinit(struct timeline *timeline)
{
	vector_each(input, &timeline->inputs) {
		vector_deinit(&input->metadata);
		vector_deinit(&input->notes);
	}
	strings_deinit(&timeline->strings);
	buffer_deinit(&timeline->operands);
	function_set_deinit(&timeline->function_set);
	intern_table_deinit(&timeline->functions);
	intern_table_deinit(&timeline->frames);
	intern_table_deinit(&timeline->stacks);
	intern_table_deinit(&timeline->measures);
	intern_table_deinit(&timeline->lanes);
	intern_table_deinit(&timeline->label_sets);
	void *const arrays[] = {
		timeline->threads.items,  timeline->inputs.items, timeline->classes.items,
		timeline->fields.items,	  timeline->values.items, timeline->samples.items,
		timeline->sums.items,	  timeline->waits.items,  timeline->runs.items,
		timeline->slices.items,	  timeline->events.items, timeline->reductions.items,
		timeline->machines.items,
	};

	for (size_t i = 0; i < COUNT_OF(arrays); i++)
		free(arrays[i]);
}

const char *timeline_host_name(const struct timeline *timeline, uint32_t machine)
{
	return timeline->has_several_hosts
		       ? timeline_text(timeline, timeline->machines.items[machine].host)
		       : "";
}

string_id timeline_intern(struct timeline *timeline, const char *text)
{
	return strings_intern_printable(&timeline->strings, text);
}

uint32_t timeline_intern_measure(struct timeline *timeline, struct measure measure)
{
	uint32_t id =
		intern_table_add(&timeline->measures, &measure, offsetof(struct measure, unit));

	timeline->measures.items[id].is_counted &= measure.is_counted;
	if (timeline->measures.items[id].period != measure.period)
		timeline->measures.items[id].period = 0;
	return id;
}

static uint32_t intern_function(struct timeline *timeline, struct timeline_function function)
{
	if (!function.name_in_library)
		function.name_in_library = function.name;
	return intern_table_add(&timeline->functions, &function,
				offsetof(struct timeline_function, name_in_library));
}

uint32_t timeline_intern_frame(struct timeline *timeline, struct timeline_function function,
			       struct timeline_frame place)
{
	place.function = intern_function(timeline, function);
	return intern_table_add(&timeline->frames, &place,
				offsetof(struct timeline_frame, library_name));
}

uint32_t timeline_intern_stack(struct timeline *timeline, uint32_t caller, uint32_t frame)
{
	struct timeline_stack stack = { caller, frame };

	return intern_table_add(&timeline->stacks, &stack, sizeof(stack));
}

uint32_t timeline_add_pseudo_frame(struct timeline *timeline, uint32_t caller,
				   const char *display_name)
{
	struct timeline_function function = { strings_intern(&timeline->strings, display_name),
					      .kind = MODULE_UNKNOWN };

	return timeline_intern_stack(
		timeline, caller,
		timeline_intern_frame(timeline, function, (struct timeline_frame){ 0 }));
}

/* Clocks start at boot, so inputs that overlap on one host were all but surely taken together. */
static bool share_a_clock(const struct timeline_input *a, const struct timeline_input *b)
{
	return a->has_times && b->has_times && a->origin <= b->uncut_end &&
	       b->origin <= a->uncut_end && (a->host == b->host || !a->host || !b->host);
}

static void merge_groups(struct timeline *timeline, uint32_t one, uint32_t other)
{
	vector_each(input, &timeline->inputs) {
		if (input->group == MAX(one, other))
			input->group = MIN(one, other);
	}
}

static void group_inputs(struct timeline *timeline)
{
	struct timeline_input *inputs = timeline->inputs.items;

	for (uint32_t i = 0; i < timeline->inputs.count; i++) {
		inputs[i].group = i;
		for (uint32_t earlier = 0; earlier < i; earlier++) {
			if (share_a_clock(&inputs[i], &inputs[earlier]))
				merge_groups(timeline, inputs[i].group, inputs[earlier].group);
		}
	}
	vector_each(input, &timeline->inputs) {
		vector_each(other, &timeline->inputs) {
			if (other->group == input->group)
				input->origin = MIN(input->origin, other->origin);
		}
		input->start -= input->origin;
		input->end -= input->origin;
	}
}

static int compare_slices(const void *left, const void *right)
{
	const struct timeline_slice *a = left;
	const struct timeline_slice *b = right;

	return a->at.time != b->at.time ? COMPARE(a->at.time, b->at.time)
					: COMPARE(a->depth, b->depth);
}

/* A begin and its end may have one time, and must keep their order. */
static int compare_events(const void *left, const void *right)
{
	const struct timeline_event *a = left;
	const struct timeline_event *b = right;

	return a->at.time != b->at.time ? COMPARE(a->at.time, b->at.time)
					: COMPARE(a->first_value, b->first_value);
}

static void settle_times(const struct timeline *timeline, void *rows, size_t count, size_t size,
			 int (*compare)(const void *, const void *))
{
	bool is_in_order = true;

	for (size_t i = 0; i < count; i++) {
		struct row_header *at = (struct row_header *)((char *)rows + i * size);
		uint64_t origin = timeline_input_of(timeline, at->thread)->origin;

		at->time -= MIN(at->time, origin);
		is_in_order = is_in_order && (!i || compare((char *)at - size, at) <= 0);
	}
	if (!is_in_order)
		qsort(rows, count, size, compare);
}

#define SETTLE(timeline, table, compare)                                                           \
	settle_times(timeline, (timeline)->table.items, (timeline)->table.count,                   \
		     vector_item_size(&(timeline)->table), compare)

static string_id intern_display_name(struct timeline *timeline, string_id display_name)
{
	return timeline_intern(timeline, function_set_text(&timeline->function_set, display_name));
}

/* The functions that have the same display name in several inputs become one. */
static void name_functions(struct timeline *timeline)
{
	const struct function_set *set = &timeline->function_set;
	size_t count = timeline->functions.count;
	AUTO_FREE struct timeline_function *unnamed = TAKE(timeline->functions.items);
	AUTO_FREE uint32_t *new_ids = NEW_ARRAY(uint32_t, count);

	function_set_assign_names(&timeline->function_set);
	intern_table_deinit(&timeline->functions);
	for (size_t id = 0; id < count; id++) {
		struct timeline_function function = unnamed[id];
		const struct function_entry *entry = &set->functions.items[function.entry];

		if (entry->display_name != entry->name) {
			function.name = intern_display_name(timeline, entry->display_name);
			function.name_in_library =
				entry->yields ? function.name
					      : intern_display_name(timeline, entry->short_name);
		}
		if (entry->shares_name)
			function.library = intern_display_name(
				timeline, set->binaries.items[entry->binary].display_name);
		function.entry = 0;
		new_ids[id] = intern_function(timeline, function);
	}
	vector_each(frame, &timeline->frames) {
		frame->function = new_ids[frame->function];
		frame->library_name = intern_display_name(
			timeline, set->binaries.items[frame->binary].display_name);
		frame->file_name = timeline_intern(
			timeline, function_set_file_name(set, frame->binary, frame->path));
	}
	hash_index_deinit(&timeline->frames.index);
}

void timeline_finish(struct timeline *timeline)
{
	name_functions(timeline);
	group_inputs(timeline);
	timeline_assign_lanes(timeline);
	SETTLE(timeline, samples, compare_leading_u64);
	SETTLE(timeline, waits, compare_leading_u64);
	SETTLE(timeline, runs, compare_leading_u64);
	SETTLE(timeline, slices, compare_slices);
	SETTLE(timeline, events, compare_events);
}
