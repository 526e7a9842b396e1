/*
 * A flat table has one level of entries. A hierarchy has a level for each sort key, grouped by the
 * keys up to that one. Each level is added up from the samples, and not from the level below, so a
 * stack counts once in a row however many of the rows under it it passes through.
 */
#include "views/report/report_table.h"

#include <inttypes.h>

#include "base/text.h"
#include "views/report/key_columns.h"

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
	struct key_columns columns;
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

static size_t width_of(const struct table *table, struct field field)
{
	if (field.kind == FIELD_KEY)
		return table->columns.widths[field.key];
	return field.kind == FIELD_CHILDREN || field.kind == FIELD_OVERHEAD ? PERCENT_WIDTH
									    : COUNT_WIDTH;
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

/* The fields of a line, and their texts: the headings if `entry` is NULL. */
static void append_fields(struct table *table, const struct field_list *list,
			  const struct report_entry *entry)
{
	struct buffer *out = &table->output->pending;
	const char *separator = table->style->separator;

	for (size_t i = 0; i < list->count; i++) {
		struct field field = list->items[i];
		const char *text = entry ? cell_of(table, field, entry) : heading_of(table, field);
		size_t width = width_of(table, field);
		int padding = (int)(width - MIN(width, text_width(text)));
		const char *gap = i || entry ? "  " : "";

		if (separator)
			key_columns_append_unpadded(separator, text, !i, out);
		else if (field.kind != FIELD_KEY)
			buffer_format(out, "%s%*s%s", gap, padding, "", text);
		else
			buffer_format(out, "%s%s%*s", gap, text, i + 1 < list->count ? padding : 0,
				      "");
	}
}

static void write_flat_headings(struct table *table)
{
	const struct field_list *columns = &table->fields->columns;
	struct buffer *out = &table->output->pending;

	buffer_append_text(out, "# ");
	append_fields(table, columns, NULL);
	buffer_append_byte(out, '\n');
	if (table->style->separator)
		return;
	for (size_t i = 0; i < columns->count; i++) {
		buffer_append_text(out, i ? "  " : "# ");
		key_columns_append_dots(width_of(table, columns->items[i]), out);
	}
	buffer_append_text(out, "\n#\n");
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

	buffer_append_byte(&table->output->pending, '\n');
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
	size_t limit = table->style->entry_limit;

	vector_each(entry, &table->levels[0].entries) {
		if (!is_large_enough(table, entry) || (limit && shown.count == limit))
			continue;
		key_columns_fit(&table->columns, entry->cells);
		vector_push(&shown, entry);
	}
	write_flat_headings(table);
	for (size_t i = 0; i < shown.count && !table->output->failure; i++) {
		append_fields(table, &table->fields->columns, shown.items[i]);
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

static void append_after_figures(const struct table *table, const struct field_list *figures,
				 int padding, const char *text)
{
	if (table->style->separator)
		key_columns_append_unpadded(table->style->separator, text, !figures->count,
					    &table->output->pending);
	else
		buffer_format(&table->output->pending, "%*s  %s", padding, "", text);
}

static void write_hierarchy_headings(struct table *table, const struct field_list *figures)
{
	struct buffer *out = &table->output->pending;
	size_t start = out->size + strlen("# ");
	LOCAL_BUFFER(keys);

	for (size_t i = 0; i < table->level_count; i++) {
		const char *heading = table->fields->order.keys[i]->heading;

		buffer_format(&keys, "%s%s", i ? " / " : "", heading + strspn(heading, " "));
	}
	buffer_format(out, "# %*s", deepest_indent(table), "");
	append_fields(table, figures, NULL);
	size_t figures_width = out->size - start;

	append_after_figures(table, figures, 0, buffer_text(&keys));
	buffer_append_byte(out, '\n');
	if (table->style->separator)
		return;
	buffer_append_text(out, "# ");
	key_columns_append_dots(figures_width, out);
	buffer_append_text(out, "  ");
	key_columns_append_dots(keys.size, out);
	buffer_append_text(out, "\n#\n");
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
		append_after_figures(table, figures, deepest_indent(table),
				     frame_text(table->cache, entry->cells[level]));
		finish_row(table, entry);
		if (level + 1 < table->level_count)
			write_level(table, figures, entry->cells, level + 1);
	}
	if (level && table->row_count == rows_before && !table->style->separator)
		buffer_format(out, "%*sno entry >= %.2f%%\n", indent + LEVEL_INDENT, "",
			      table->style->least_entry_percent);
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
			       .level_count = is_hierarchy ? fields->order.count : 1,
			       .total = stack_counts_total(stack_counts, event).period };

	for (size_t level = 0; level < table.level_count; level++)
		add_level(&table, stack_counts, event, level);
	key_columns_init(&table.columns, &fields->order, &cache->texts);
	if (is_hierarchy) {
		struct field_list figures = figures_of(&fields->columns);

		write_hierarchy_headings(&table, &figures);
		write_level(&table, &figures, (string_id[SORT_KEY_LIMIT]){ 0 }, 0);
	} else {
		write_flat(&table);
	}
	for (size_t level = 0; level < table.level_count; level++)
		report_entries_deinit(&table.levels[level]);
	buffer_deinit(&table.cell);
	return table.row_count;
}
