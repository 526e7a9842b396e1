#include "analysis/report/report_entries.h"

/* The cells that the sort keys give one frame, computed once. */
struct known_frame {
	string_id name;
	string_id file;
	uint32_t line;
	module_id module;
	uint32_t is_inlined;
	/* The key ends here. */
	string_id cells[SORT_KEY_LIMIT];
	string_id tree_name;
	string_id full_name;
	bool is_accepted;
};

struct grouper {
	struct report_entries *report;
	struct report_grouping grouping;
	const struct filter *filter;
	struct frame_cache *cache;
	INTERN_TABLE(struct known_frame) known;
	frame_vector frames;
};

static const struct known_frame *get_to_know(struct grouper *grouper, const struct frame *frame)
{
	struct known_frame key = { .name = frame->name,
				   .file = frame->file,
				   .line = frame->line,
				   .module = frame->module,
				   .is_inlined = frame->is_inlined };
	uint32_t id = intern_table_add(&grouper->known, &key, offsetof(struct known_frame, cells));
	struct known_frame *known = &grouper->known.items[id];
	const struct sort_order *order = &grouper->grouping.order;

	if (known->tree_name)
		return known;
	for (size_t i = 0; i < order->count; i++)
		known->cells[i] = sort_order_frame_cell(order, i, grouper->cache, frame);
	known->full_name = frame_full_name(grouper->cache, frame);
	known->tree_name = frame->is_inlined
				   ? frame_cache_format(grouper->cache, "%s (inlined)",
							frame_text(grouper->cache, frame->name))
				   : frame->name;
	known->is_accepted = filter_accepts_frame(grouper->filter, grouper->cache, frame);
	return known;
}

static struct report_entry *entry_for(struct grouper *grouper, const string_id *row_cells,
				      const struct frame *frame)
{
	const struct known_frame *known = get_to_know(grouper, frame);
	struct report_entry key = { .function = known->full_name };
	size_t depth = grouper->grouping.depth ? grouper->grouping.depth : SORT_KEY_LIMIT;

	if (!known->is_accepted)
		return NULL;
	for (size_t i = 0; i < depth; i++)
		key.cells[i] = row_cells[i] ? row_cells[i] : known->cells[i];
	uint32_t id = intern_table_add(&grouper->report->entries, &key, sizeof(key.cells));

	return &grouper->report->entries.items[id];
}

static struct appearance keep_path(struct grouper *grouper, const struct stack_count *row)
{
	id_vector *paths = &grouper->report->paths;
	struct appearance appearance = { .first_name = paths->count,
					 .period = row->period,
					 .samples = row->samples };

	vector_each(frame, &grouper->frames)
		vector_push(paths, get_to_know(grouper, frame)->tree_name);
	if (row->is_cut)
		vector_push(paths, strings_intern(&grouper->cache->texts, CUT_FRAME_NAME));
	appearance.length = (uint32_t)(paths->count - appearance.first_name);
	return appearance;
}

/* Self time goes to the real function, as in perf, but to the line of what was inlined into it. */
static size_t find_self(struct grouper *grouper, struct frame *self)
{
	const struct frame *frames = grouper->frames.items;
	size_t place = 0;

	while (frames[place].is_inlined)
		place++;
	*self = frames[place];
	self->file = frames[0].file;
	self->line = frames[0].line;
	return place;
}

static void count_once(struct grouper *grouper, struct report_entry *entry,
		       const struct stack_count *row, struct appearance appearance, size_t place)
{
	if (!entry || entry->counted_for == row)
		return;
	entry->counted_for = row;
	entry->total_period += row->period;
	appearance.place = (uint32_t)place;
	if (grouper->grouping.keeps_paths)
		vector_push(&entry->appearances, appearance);
}

static void add_row(struct grouper *grouper, const struct stack_count *row)
{
	const struct sort_order *order = &grouper->grouping.order;
	string_id cells[SORT_KEY_LIMIT] = { 0 };
	struct frame self;

	for (size_t i = 0; i < order->count; i++)
		cells[i] = order->keys[i]->of_row ? order->keys[i]->of_row(grouper->cache, row) : 0;
	/* A flat table needs only the innermost frames. */
	frames_of_stack_top(
		grouper->cache, row->stack,
		grouper->grouping.counts_children || grouper->grouping.keeps_paths ? SIZE_MAX : 1,
		&grouper->frames);
	struct appearance appearance =
		grouper->grouping.keeps_paths ? keep_path(grouper, row) : (struct appearance){ 0 };
	size_t self_place = find_self(grouper, &self);

	for (size_t place = grouper->frames.count; grouper->grouping.counts_children && place--;)
		count_once(grouper, entry_for(grouper, cells, &grouper->frames.items[place]), row,
			   appearance, place);
	struct report_entry *entry = entry_for(grouper, cells, &self);

	/* A filter may name an inlined function, which then gets the time. */
	while (!entry && self_place && !grouper->grouping.counts_children)
		entry = entry_for(grouper, cells, &grouper->frames.items[--self_place]);
	count_once(grouper, entry, row, appearance, self_place);
	if (entry) {
		entry->self_samples += row->samples;
		entry->self_period += row->period;
		if (grouper->grouping.keeps_paths)
			vector_last(&entry->appearances).is_self = true;
	}
}

static int compare_entries(const void *left, const void *right, void *cache)
{
	const struct report_entry *a = left;
	const struct report_entry *b = right;

	if (a->total_period != b->total_period)
		return COMPARE(b->total_period, a->total_period);
	if (a->self_period != b->self_period)
		return COMPARE(a->self_period, b->self_period); /* a caller before what it calls */
	for (size_t i = 0; i < SORT_KEY_LIMIT; i++) {
		if (a->cells[i] != b->cells[i])
			return strcmp(frame_text(cache, a->cells[i]),
				      frame_text(cache, b->cells[i]));
	}
	return 0;
}

void report_entries_init(struct report_entries *report, const struct stack_counts *stack_counts,
			 uint16_t event, struct report_grouping grouping, struct frame_cache *cache)
{
	struct grouper grouper = { .report = report,
				   .grouping = grouping,
				   .filter = stack_counts->filter,
				   .cache = cache };

	*report = (struct report_entries){ 0 };
	vector_each(row, &stack_counts->rows) {
		if (row->event == event)
			add_row(&grouper, row);
	}
	if (report->entries.count)
		qsort_r(report->entries.items, report->entries.count, sizeof(struct report_entry),
			compare_entries, cache);
	intern_table_deinit(&grouper.known);
	vector_deinit(&grouper.frames);
}

void report_entries_deinit(struct report_entries *report)
{
	vector_each(entry, &report->entries)
		vector_deinit(&entry->appearances);
	intern_table_deinit(&report->entries);
	vector_deinit(&report->paths);
}
