/* Joins aggregations by their keys for printa(), and sorts the lines as the aggsort options say. */
#include "dtrace/run/print.h"

static const struct d_row *any_row(const struct d_cell *cells)
{
	while (!cells->row)
		cells++;
	return cells->row;
}

static int compare_lines(const void *left, const void *right, void *context)
{
	const struct d_join *join = context;
	const struct d_options *options = join->options;
	const struct d_cell *first = join->cells.items + *(const size_t *)left;
	const struct d_cell *second = join->cells.items + *(const size_t *)right;
	size_t start = options->sort_position < join->width ? options->sort_position : 0;
	int order = 0;

	for (size_t i = 0; !options->sorts_by_key && !order && i < join->width; i++) {
		size_t column = (start + i) % join->width;

		order = d_compare_rows(first[column].table->aggregation, first[column].row,
				       second[column].row);
	}
	if (!order)
		order = d_compare_keys(any_row(first), any_row(second), options->key_position);
	return options->sorts_in_reverse ? -order : order;
}

/* A line belongs to the first table that has its keys. */
static void add_line(struct d_join *join, struct d_table *const *tables, size_t owner,
		     const struct d_row *row)
{
	for (size_t i = 0; i < owner; i++) {
		if (d_table_find(tables[i], row->keys))
			return;
	}
	vector_push(&join->starts, join->cells.count);
	for (size_t i = 0; i < join->width; i++)
		vector_push(&join->cells,
			    { tables[i], i == owner ? row : d_table_find(tables[i], row->keys) });
}

void d_join_init(struct d_join *join, const struct d_options *options,
		 struct d_table *const *tables, size_t count)
{
	*join = (struct d_join){ .width = count, .options = options };
	for (size_t i = 0; i < count; i++) {
		vector_each(row, &tables[i]->rows)
			add_line(join, tables, i, *row);
	}
	if (join->starts.count)
		qsort_r(join->starts.items, join->starts.count, sizeof(size_t), compare_lines,
			join);
}

void d_join_deinit(struct d_join *join)
{
	vector_deinit(&join->cells);
	vector_deinit(&join->starts);
}

struct d_line d_join_line(const struct d_join *join, size_t index)
{
	const struct d_cell *cells = vector_from(&join->cells, join->starts.items[index]);

	return (struct d_line){ any_row(cells)->keys, cells, join->width };
}
