/* Writes the large tables of a page's data, column by column, as LEB128 numbers. */
#include "model/timeline/operands.h"
#include "views/html/page_data.h"

/* One number for each `row` of a table. */
#define COLUMN(out, table, expression)                                                             \
	do {                                                                                       \
		vector_each(row, table)                                                            \
			buffer_append_uleb(out, expression);                                       \
	} while (0)

/* So that the unknown CPU or thread, which is all ones, takes one byte. */
static uint32_t plus_one(uint32_t id)
{
	return id + 1;
}

/* The time, thread and CPU that every row starts with. Times are delta-encoded. */
static void append_row_headers(struct buffer *out, const void *rows, size_t count, size_t size)
{
	uint64_t last = 0;

	buffer_append_uleb(out, count);
	for (int column = 0; column < 3; column++) {
		for (size_t i = 0; i < count; i++) {
			const struct row_header *at =
				(const struct row_header *)((const char *)rows + i * size);

			buffer_append_uleb(out, column == 0   ? at->time - last
						: column == 1 ? at->thread
							      : plus_one(at->cpu));
			last = at->time;
		}
	}
}

#define ROW_HEADERS(out, table)                                                                    \
	append_row_headers(out, (table)->items, (table)->count, vector_item_size(table))

static void append_functions(struct buffer *out, const struct timeline *timeline,
			     const struct palette *chosen)
{
	const struct palette *usual = chosen ? chosen : palette_find(NULL);
	const struct palette *waiting = chosen ? chosen : palette_find("chain");

	buffer_append_uleb(out, timeline->functions.count);
	COLUMN(out, &timeline->functions, row->name);
	COLUMN(out, &timeline->functions, row->name_in_library);
	COLUMN(out, &timeline->functions, row->kind);
	for (int column = 0; column < 4; column++) {
		vector_each(function, &timeline->functions) {
			enum module_kind kind =
				function->kind == THREAD_ROOT ? MODULE_UNKNOWN : function->kind;
			const char *name = timeline_text(timeline, function->name);

			buffer_append_uleb(
				out, column < 2
					     ? palette_colour(column ? waiting : usual, kind, name)
					     : palette_wall_colour(kind, name, column - 2));
		}
	}
}

static void append_stacks(struct buffer *out, const struct timeline *timeline)
{
	buffer_append_uleb(out, timeline->frames.count);
	COLUMN(out, &timeline->frames, row->function);
	COLUMN(out, &timeline->frames, row->library_name);
	COLUMN(out, &timeline->frames, row->file);
	COLUMN(out, &timeline->frames, row->file_name);
	COLUMN(out, &timeline->frames, row->line);
	COLUMN(out, &timeline->frames, row->origin);
	buffer_append_uleb(out, timeline->stacks.count);
	COLUMN(out, &timeline->stacks, (uint64_t)(row - timeline->stacks.items) - row->caller);
	COLUMN(out, &timeline->stacks, row->frame);
}

static void append_samples(struct buffer *out, const timeline_sample_vector *samples)
{
	ROW_HEADERS(out, samples);
	COLUMN(out, samples, row->stack);
	COLUMN(out, samples, row->measure);
	COLUMN(out, samples, row->count);
	COLUMN(out, samples, row->period);
	COLUMN(out, samples, row->wall);
}

/* Most waits weigh their own length, which is encoded as 0. */
static uint64_t unless_same(uint64_t weight, uint64_t length)
{
	return weight == length ? 0 : weight + 1;
}

static void append_waits(struct buffer *out, const struct timeline *timeline)
{
	ROW_HEADERS(out, &timeline->waits);
	COLUMN(out, &timeline->waits, row->length.blocked);
	COLUMN(out, &timeline->waits, row->length.runnable);
	COLUMN(out, &timeline->waits, unless_same(row->weight.blocked, row->length.blocked));
	COLUMN(out, &timeline->waits, unless_same(row->weight.runnable, row->length.runnable));
	COLUMN(out, &timeline->waits, row->is_open);
	COLUMN(out, &timeline->waits, row->stack);
	COLUMN(out, &timeline->waits, row->queue_stack);
	COLUMN(out, &timeline->waits, plus_one(row->waker));
	COLUMN(out, &timeline->waits, row->waker_stack);
	COLUMN(out, &timeline->waits, row->reason);
}

static void append_values(struct buffer *out, const struct timeline *timeline, uint32_t id,
			  uint64_t first)
{
	const struct trace_class *class = &timeline->classes.items[id];

	for (uint32_t i = 0; i < class->field_count; i++) {
		uint64_t value = timeline->values.items[first + i];
		bool is_signed =
			timeline->fields.items[class->first_field + i].kind == VALUE_SIGNED;

		/* Zigzag encoding, so that small negative numbers stay short. */
		buffer_append_uleb(out, is_signed ? value << 1 ^ -(value >> 63) : value);
	}
}

/* A column of operand lists, one of the sizes of the operand values, and then all those values. */
static void append_operands(struct buffer *out, const struct timeline *timeline)
{
	LOCAL_BUFFER(sizes);
	LOCAL_BUFFER(values);

	vector_each(event, &timeline->events) {
		struct timeline_operands operands = { 0 };

		if (event->operands)
			operands = timeline_read_operands(&timeline->operands,
							  &(uint64_t){ event->operands - 1 });
		buffer_append_uleb(out, operands.list);
		buffer_append_uleb(&sizes, operands.values.size);
		buffer_append(&values, operands.values.data, operands.values.size);
	}
	buffer_append(out, sizes.data, sizes.size);
	buffer_append(out, values.data, values.size);
}

static void append_trace(struct buffer *out, const struct timeline *timeline)
{
	ROW_HEADERS(out, &timeline->slices);
	COLUMN(out, &timeline->slices, row->length);
	COLUMN(out, &timeline->slices, row->stack);
	COLUMN(out, &timeline->slices, row->depth);
	COLUMN(out, &timeline->slices, row->kind);
	COLUMN(out, &timeline->slices, row->is_unfinished);
	COLUMN(out, &timeline->slices, row->class);
	vector_each(slice, &timeline->slices)
		append_values(out, timeline, slice->class, slice->first_value);
	ROW_HEADERS(out, &timeline->events);
	append_operands(out, timeline);
	COLUMN(out, &timeline->events, row->class);
	vector_each(event, &timeline->events)
		append_values(out, timeline, event->class, event->first_value);
}

void page_data_append_tables(struct buffer *out, const struct timeline *timeline,
			     const struct page_style *style)
{
	append_functions(out, timeline, style->flame.palette);
	append_stacks(out, timeline);
	append_samples(out, &timeline->samples);
	append_samples(out, &timeline->sums);
	append_waits(out, timeline);
	ROW_HEADERS(out, &timeline->runs);
	COLUMN(out, &timeline->runs, row->length);
	append_trace(out, timeline);
}
