#include "analysis/profile_diff.h"

#include <math.h>

#include "analysis/command_names.h"

static void add_side(struct profile_diff *diff, const struct diff_side *side, size_t index,
		     struct report_grouping grouping, struct frame_cache *cache)
{
	uint64_t total = stack_counts_total(side->stack_counts, side->event).period;
	struct report_entries report;

	report_entries_init(&report, side->stack_counts, side->event, grouping, cache);
	vector_each(entry, &report.entries) {
		struct diff_row key = { 0 };

		for (size_t i = 0; i < grouping.order.count; i++)
			key.cells[i] =
				strings_intern(&diff->texts, frame_text(cache, entry->cells[i]));
		uint32_t id = intern_table_add(&diff->rows, &key, sizeof(key.cells));

		diff->rows.items[id].shares[index] = percent(entry->total_period, total);
		diff->rows.items[id].periods[index] =
			(double)entry->total_period / pow(10, cache->profile->count_decimals);
	}
	report_entries_deinit(&report);
}

static void add_sides(struct profile_diff *diff, const struct diff_side sides[2],
		      struct report_grouping grouping)
{
	struct frame_cache caches[2];

	/* What is inlined differs between builds, so only real functions are compared. */
	frame_cache_init_compared(caches, sides[0].stack_counts->profile,
				  sides[1].stack_counts->profile, !grouping.counts_children);
	for (size_t i = 0; i < 2 && sort_order_shows_commands(&grouping.order); i++)
		frame_cache_rely_on_commands(&caches[i], sides[i].stack_counts);
	for (size_t i = 0; i < 2; i++) {
		add_side(diff, &sides[i], i, grouping, &caches[i]);
		frame_cache_deinit(&caches[i]);
	}
}

double diff_row_delta(const struct diff_row *row)
{
	return row->shares[1] - row->shares[0];
}

double diff_row_ratio(const struct diff_row *row)
{
	return row->periods[0] > 0 && row->periods[1] > 0 ? row->periods[1] / row->periods[0] : -1;
}

static double rank_of(const struct diff_row *row, const struct diff_options *options)
{
	if (options->ranks_by_before)
		return row->shares[0];
	if (options->compute == COMPUTE_RATIO)
		return diff_row_ratio(row);
	return options->compute == COMPUTE_DELTA ? diff_row_delta(row) : fabs(diff_row_delta(row));
}

static int compare_rows(const void *left, const void *right)
{
	const struct diff_row *a = left;
	const struct diff_row *b = right;
	int order = COMPARE(b->rank, a->rank);

	order = order ? order : COMPARE(fabs(diff_row_delta(b)), fabs(diff_row_delta(a)));
	return order ? order : memcmp(a->cells, b->cells, sizeof(a->cells));
}

static void choose_rows(struct profile_diff *diff, const struct diff_options *options)
{
	size_t kept = 0;

	vector_each(row, &diff->rows) {
		row->rank = rank_of(row, options);
		if (fabs(diff_row_delta(row)) >= options->least_points &&
		    (!options->hides_new || row->shares[0] > 0))
			diff->rows.items[kept++] = *row;
	}
	diff->rows.count = kept;
	vector_sort(&diff->rows, compare_rows);
}

void profile_diff_init(struct profile_diff *diff, const struct diff_side sides[2],
		       const struct diff_options *options)
{
	*diff = (struct profile_diff){ 0 };
	strings_init(&diff->texts);
	add_sides(diff, sides, options->grouping);
	choose_rows(diff, options);
}

void profile_diff_deinit(struct profile_diff *diff)
{
	intern_table_deinit(&diff->rows);
	strings_deinit(&diff->texts);
}
