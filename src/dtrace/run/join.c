#include "dtrace/run/print.h"

static const struct d_row *any_row(const struct d_cell *cells)
{
	while (!cells->row)
		cells++;
	return cells->row;
}

static int compare_lines(const void *left, const void *right, void *context)
{
	const struct d_listing *listing = context;
	const struct d_options *options = listing->options;
	const struct d_cell *first = listing->cells.items + *(const size_t *)left;
	const struct d_cell *second = listing->cells.items + *(const size_t *)right;
	size_t start = options->sort_position < listing->width ? options->sort_position : 0;
	int order = 0;

	for (size_t i = 0; !options->sorts_by_key && !order && i < listing->width; i++) {
		size_t column = (start + i) % listing->width;

		order = d_compare_values(first[column].table->aggregation, first[column].row,
					 second[column].row);
	}
	if (!order)
		order = d_compare_keys(any_row(first), any_row(second), options->key_position);
	return options->sorts_in_reverse ? -order : order;
}

/* A line belongs to the first table that has its keys. */
static void add_line(struct d_listing *listing, struct d_table *const *tables, size_t owner,
		     const struct d_row *row)
{
	for (size_t i = 0; i < owner; i++) {
		if (d_table_find(tables[i], row->keys))
			return;
	}
	vector_push(&listing->starts, listing->cells.count);
	for (size_t i = 0; i < listing->width; i++)
		vector_push(&listing->cells,
			    { tables[i], i == owner ? row : d_table_find(tables[i], row->keys) });
}

void d_listing_init(struct d_listing *listing, const struct d_options *options,
		    struct d_table *const *tables, size_t count)
{
	*listing = (struct d_listing){ .width = count, .options = options };
	for (size_t i = 0; i < count; i++) {
		vector_each(row, &tables[i]->rows)
			add_line(listing, tables, i, *row);
	}
	if (listing->starts.count)
		qsort_r(listing->starts.items, listing->starts.count, sizeof(size_t), compare_lines,
			listing);
}

void d_listing_deinit(struct d_listing *listing)
{
	vector_deinit(&listing->cells);
	vector_deinit(&listing->starts);
}

struct d_line d_listing_line(const struct d_listing *listing, size_t index)
{
	const struct d_cell *cells = vector_from(&listing->cells, listing->starts.items[index]);

	return (struct d_line){ any_row(cells)->keys, cells, listing->width };
}
