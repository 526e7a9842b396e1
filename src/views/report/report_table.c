/*
 * A flat table has one level of entries. A hierarchy has a level for each sort key, grouped by the
 * keys up to that one. Each level is added up from the samples, and not from the level below, so a
 * stack counts once in a row however many of the rows under it it passes through.
 */
#include "views/report/report_table.h"

#include <inttypes.h>

#include "base/text.h"
#include "views/text_table.h"

#define PERCENT_WIDTH 8
#define COUNT_WIDTH 12
#define LEVEL_INDENT 3

struct table {
	const struct report_style *style;
	const struct report_fields *fields;
	struct frame_cache *cache;
	struct output *output;
	struct report_entries levels[SORT_KEY_LIMIT];
	size_t level_count;
	uint64_t total;
	struct text_table text;
	struct buffer cell;
	size_t row_count;
};

struct level_order {
	const struct table *table;
	size_t level;
};

/* Any order will do that keeps together the entries under one parent. */
static int compare_parents(const struct report_entry *left, const string_id *cells, size_t level)
{
	return memcmp(left->cells, cells, level * sizeof(*cells));
}

static int compare_entries(const void *left, const void *right, void *context)
{
	const struct level_order *by = context;
	const struct report_entry *other = right;
	int order = compare_parents(left, other->cells, by->level);

	return order ? order
		     : report_fields_compare(by->table->fields, by->table->cache, left, right);
}

static void add_level(struct table *table, const struct stack_counts *stack_counts, uint16_t event,
		      size_t level)
{
	const struct report_style *style = table->style;
	struct report_entries *report = &table->levels[level];
	bool is_last = level + 1 == table->level_count;

	report_entries_init(
		report, stack_counts, event,
		(struct report_grouping){ .order = table->fields->order,
					  .counts_children = style->counts_children,
					  .keeps_paths = is_last && style->tree.order != TREE_NONE,
					  .depth = is_last ? 0 : level + 1 },
		table->cache);
	if (report->entries.count)
		qsort_r(report->entries.items, report->entries.count, sizeof(struct report_entry),
			compare_entries, &(struct level_order){ table, level });
}

static bool is_large_enough(const struct table *table, const struct report_entry *entry)
{
	return percent(entry->total_period, table->total) >= table->style->least_entry_percent;
}

static const char *heading_of(const struct table *table, struct field field)
{
	switch (field.kind) {
	case FIELD_KEY:
		return table->fields->order.keys[field.key]->heading;
	case FIELD_CHILDREN:
		return "Children";
	case FIELD_OVERHEAD:
		return field_list_has(&table->fields->columns, FIELD_CHILDREN) ? "Self"
									       : "Overhead";
	case FIELD_MICROSECONDS:
		return "Time (us)";
	case FIELD_SAMPLES:
		return table->style->time_summary ? "Count" : "Samples";
	default:
		return "Period";
	}
}

static void add_column(struct table *table, struct field field)
{
	bool is_percent = field.kind == FIELD_CHILDREN || field.kind == FIELD_OVERHEAD;

	if (field.kind == FIELD_KEY)
		text_table_add_column(&table->text, heading_of(table, field), ALIGN_LEFT, 0);
	else
		text_table_add_column(&table->text, heading_of(table, field), ALIGN_RIGHT,
				      is_percent ? PERCENT_WIDTH : COUNT_WIDTH);
}

/* It lasts until the next call. */
static const char *cell_of(struct table *table, struct field field,
			   const struct report_entry *entry)
{
	if (field.kind == FIELD_KEY)
		return frame_text(table->cache, entry->cells[field.key]);
	uint64_t value = field_value(field.kind, entry);

	table->cell.size = 0;
	if (field.kind == FIELD_CHILDREN || field.kind == FIELD_OVERHEAD)
		buffer_format(&table->cell, "%.2f%%", percent(value, table->total));
	else if (field.kind == FIELD_MICROSECONDS)
		buffer_format(&table->cell, "%" PRIu64, value);
	else
		text_append_count(&table->cell, value, table->cache->profile->count_decimals);
	return buffer_text(&table->cell);
}

static void append_fields(struct table *table, const struct field_list *list,
			  const struct report_entry *entry)
{
	for (size_t i = 0; i < list->count; i++)
		text_table_append_cell(&table->text, i, cell_of(table, list->items[i], entry),
				       &table->output->pending);
}

static struct branch branch_for(const struct table *table, const struct appearance *appearance)
{
	const struct report_style *style = table->style;
	const string_id *innermost =
		&table->levels[table->level_count - 1].paths.items[appearance->first_name];
	/* For self time the entry is at the inner end, and there are whole stacks to show. */
	bool is_whole =
		!style->counts_children || (appearance->is_self && style->tree.form != TREE_GRAPH);
	size_t place = is_whole ? 0 : appearance->place;
	size_t top = is_whole ? appearance->length - 1 : appearance->place;

	if (style->tree.order == TREE_CALLEE_FIRST)
		return (struct branch){ innermost + place, 1, appearance->length - place,
					appearance->period, appearance->samples };
	return (struct branch){ innermost + top, -1, top + 1, appearance->period,
				appearance->samples };
}

static void finish_row(struct table *table, const struct report_entry *entry)
{
	LOCAL_VECTOR(struct branch, branches);

	vector_each(appearance, &entry->appearances)
		vector_push(&branches, branch_for(table, appearance));
	if (branches.count)
		report_tree_write(branches.items, branches.count, &table->style->tree, table->cache,
				  table->total, table->output);
	output_drain(table->output);
	table->row_count++;
}

static void write_flat(struct table *table)
{
	LOCAL_VECTOR(const struct report_entry *, shown);
	const struct field_list *columns = &table->fields->columns;
	size_t limit = table->style->entry_limit;

	vector_each(entry, &table->levels[0].entries) {
		if (is_large_enough(table, entry) && (!limit || shown.count < limit))
			vector_push(&shown, entry);
	}
	for (size_t i = 0; i < columns->count; i++) {
		struct field field = columns->items[i];

		add_column(table, field);
		for (size_t row = 0; field.kind == FIELD_KEY && row < shown.count; row++)
			text_table_fit(&table->text, i, cell_of(table, field, shown.items[row]));
	}
	text_table_append_headings(&table->text, &table->output->pending);
	text_table_append_rule(&table->text, &table->output->pending);
	for (size_t i = 0; i < shown.count && !table->output->failure; i++) {
		append_fields(table, columns, shown.items[i]);
		finish_row(table, shown.items[i]);
	}
}

static struct field_list figures_of(const struct field_list *columns)
{
	struct field_list figures = { 0 };

	for (size_t i = 0; i < columns->count; i++) {
		if (columns->items[i].kind != FIELD_KEY)
			figures.items[figures.count++] = columns->items[i];
	}
	return figures;
}

/* The room that the figures have to step to the right in. */
static int deepest_indent(const struct table *table)
{
	return table->style->separator ? 0 : LEVEL_INDENT * (int)(table->level_count - 1);
}

static void append_key_headings(const struct table *table, struct buffer *keys)
{
	for (size_t i = 0; i < table->level_count; i++) {
		const char *heading = table->fields->order.keys[i]->heading;

		buffer_format(keys, "%s%s", i ? " / " : "", heading + strspn(heading, " "));
	}
}

/* The columns are the figures, and one for the keys of all levels. One rule spans the figures. */
static void start_hierarchy(struct table *table, const struct field_list *figures, const char *keys)
{
	LOCAL_TEXT_TABLE(rule) = text_table_like_perf(table->style->separator);
	size_t figures_width = (size_t)deepest_indent(table);

	for (size_t i = 0; i < figures->count; i++) {
		add_column(table, figures->items[i]);
		figures_width += (i ? TEXT_TABLE_GAP : 0) + vector_last(&table->text.columns).width;
	}
	text_table_add_column(&table->text, keys, ALIGN_LEFT, 0);
	struct text_table headings = table->text;

	headings.indent += (size_t)deepest_indent(table) + (figures->count ? 0 : TEXT_TABLE_GAP);
	text_table_append_headings(&headings, &table->output->pending);
	text_table_add_column(&rule, "", ALIGN_LEFT, figures_width);
	text_table_add_column(&rule, keys, ALIGN_LEFT, 0);
	text_table_append_rule(&rule, &table->output->pending);
}

static size_t first_under(const struct report_entries *report, const string_id *parent,
			  size_t level)
{
	size_t low = 0;
	size_t high = report->entries.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_parents(&report->entries.items[middle], parent, level) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void write_level(struct table *table, const struct field_list *figures,
			const string_id *parent, size_t level)
{
	const struct report_entries *report = &table->levels[level];
	struct buffer *out = &table->output->pending;
	int indent = LEVEL_INDENT * (int)level;
	size_t rows_before = table->row_count;

	for (size_t i = first_under(report, parent, level); i < report->entries.count; i++) {
		const struct report_entry *entry = &report->entries.items[i];

		if (compare_parents(entry, parent, level) || table->output->failure)
			break;
		if (!is_large_enough(table, entry))
			continue;
		buffer_format(out, "%*s", indent, "");
		append_fields(table, figures, entry);
		buffer_format(out, "%*s", deepest_indent(table), "");
		text_table_append_cell(&table->text, figures->count,
				       frame_text(table->cache, entry->cells[level]), out);
		finish_row(table, entry);
		if (level + 1 < table->level_count)
			write_level(table, figures, entry->cells, level + 1);
	}
	if (level && table->row_count == rows_before && !table->style->separator)
		buffer_format(out, "%*sno entry >= %.2f%%\n", indent + LEVEL_INDENT, "",
			      table->style->least_entry_percent);
}

static void write_hierarchy(struct table *table)
{
	struct field_list figures = figures_of(&table->fields->columns);
	LOCAL_BUFFER(keys);

	append_key_headings(table, &keys);
	start_hierarchy(table, &figures, buffer_text(&keys));
	write_level(table, &figures, (string_id[SORT_KEY_LIMIT]){ 0 }, 0);
}

size_t report_table_write(const struct stack_counts *stack_counts, uint16_t event,
			  const struct report_style *style, struct frame_cache *cache,
			  struct output *output)
{
	const struct report_fields *fields = &style->fields;
	bool is_hierarchy = style->is_hierarchy && fields->order.count > 1;
	struct table table = { .style = style,
			       .fields = fields,
			       .cache = cache,
			       .output = output,
			       .text = text_table_like_perf(style->separator),
			       .level_count = is_hierarchy ? fields->order.count : 1,
			       .total = stack_counts_total(stack_counts, event).period };

	for (size_t level = 0; level < table.level_count; level++)
		add_level(&table, stack_counts, event, level);
	if (is_hierarchy)
		write_hierarchy(&table);
	else
		write_flat(&table);
	for (size_t level = 0; level < table.level_count; level++)
		report_entries_deinit(&table.levels[level]);
	text_table_deinit(&table.text);
	buffer_deinit(&table.cell);
	return table.row_count;
}
