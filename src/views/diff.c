#include "views/diff.h"

#include <math.h>

#include "base/text.h"
#include "views/columns.h"
#include "views/command_names.h"

struct change {
	string_id cells[SORT_KEY_LIMIT];
	/* The key ends here. */
	double shares[2];
};

struct comparison {
	struct strings texts;
	TABLE(struct change) changes;
};

static void add_side(struct comparison *comparison, const struct diff_side *side, size_t index,
		     struct report_grouping grouping, struct frame_cache *cache)
{
	uint64_t total = tally_total(side->tally, side->event).period;
	struct report_entries report;

	report_entries_init(&report, side->tally, side->event, grouping, cache);
	vector_each(entry, &report.entries) {
		struct change key = { 0 };

		for (size_t i = 0; i < grouping.order.count; i++)
			key.cells[i] = strings_intern(&comparison->texts,
						      frame_text(cache, entry->cells[i]));
		uint32_t id = table_intern(&comparison->changes, &key, sizeof(key.cells));

		comparison->changes.items[id].shares[index] = percent(entry->total_period, total);
	}
	report_entries_deinit(&report);
}

static void add_sides(struct comparison *comparison, const struct diff_side sides[2],
		      struct report_grouping grouping)
{
	struct frame_cache caches[2];

	/* What is inlined differs between builds, so only real functions are compared. */
	frame_cache_init_compared(caches, sides[0].tally->profile, sides[1].tally->profile,
				  !grouping.counts_children);
	for (size_t i = 0; i < 2 && sort_order_shows_commands(&grouping.order); i++)
		frame_cache_rely_on_commands(&caches[i], sides[i].tally);
	for (size_t i = 0; i < 2; i++) {
		add_side(comparison, &sides[i], i, grouping, &caches[i]);
		frame_cache_deinit(&caches[i]);
	}
}

static double delta_of(const struct change *change)
{
	return change->shares[1] - change->shares[0];
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left;
	const struct change *b = right;
	int order = COMPARE(fabs(delta_of(b)), fabs(delta_of(a)));

	return order ? order : memcmp(a->cells, b->cells, sizeof(a->cells));
}

static void describe_side(const char *role, const struct diff_side *side, struct buffer *out)
{
	const struct profile *profile = side->tally->profile;
	struct sample_counts counts = tally_count_samples(side->tally, side->event);

	buffer_format(out, "# %s: ", role);
	text_append_printable(out, side->name);
	buffer_append_text(out, ", ");
	text_append_count(out, counts.taken, profile->count_decimals);
	buffer_append_text(out, " samples of event '");
	text_append_printable(out, profile_text(profile, profile->events.items[side->event].name));
	buffer_append_byte(out, '\'');
	sample_counts_append_share(counts, "; ", out);
	buffer_append_byte(out, '\n');
}

static void append_share(struct buffer *out, double share, const char *if_none)
{
	if (share > 0)
		buffer_format(out, "  %7.2f%%", share);
	else
		buffer_format(out, "  %8s", if_none);
}

void diff_write(const struct diff_side sides[2], struct report_grouping grouping,
		double least_points, struct output *output)
{
	struct comparison comparison = { 0 };
	struct buffer *out = &output->pending;
	struct columns columns;

	strings_init(&comparison.texts);
	add_sides(&comparison, sides, grouping);
	vector_sort(&comparison.changes, compare_changes);
	while (comparison.changes.count &&
	       fabs(delta_of(&vector_last(&comparison.changes))) < least_points)
		comparison.changes.count--;
	columns_init(&columns, &grouping.order, &comparison.texts);
	vector_each(change, &comparison.changes)
		columns_fit(&columns, change->cells);
	describe_side("Before", &sides[0], out);
	describe_side("After", &sides[1], out);
	buffer_append_text(out, "#\n#   Before     After     Delta");
	columns_append_headings(&columns, out);
	buffer_append_text(out, "# ........  ........  ........");
	columns_append_rules(&columns, out);
	vector_each(change, &comparison.changes) {
		append_share(out, change->shares[0], "new");
		append_share(out, change->shares[1], "vanished");
		buffer_format(out, "  %+8.2f", delta_of(change));
		columns_append_row(&columns, change->cells, out);
		output_drain(output);
	}
	table_deinit(&comparison.changes);
	strings_deinit(&comparison.texts);
}
