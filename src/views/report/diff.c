#include "views/report/diff.h"

#include <math.h>
#include <stdio.h>

#include "analysis/command_names.h"
#include "base/text.h"
#include "views/report/key_columns.h"

#define SHARE_WIDTH 8
#define PERIOD_WIDTH 14

struct change {
	string_id cells[SORT_KEY_LIMIT];
	/* The key ends here. */
	double shares[2];
	double periods[2];
	double rank;
};

struct comparison {
	struct strings texts;
	INTERN_TABLE(struct change) changes;
};

static void add_side(struct comparison *comparison, const struct diff_side *side, size_t index,
		     struct report_grouping grouping, struct frame_cache *cache)
{
	uint64_t total = stack_counts_total(side->stack_counts, side->event).period;
	struct report_entries report;

	report_entries_init(&report, side->stack_counts, side->event, grouping, cache);
	vector_each(entry, &report.entries) {
		struct change key = { 0 };

		for (size_t i = 0; i < grouping.order.count; i++)
			key.cells[i] = strings_intern(&comparison->texts,
						      frame_text(cache, entry->cells[i]));
		uint32_t id = intern_table_add(&comparison->changes, &key, sizeof(key.cells));

		comparison->changes.items[id].shares[index] = percent(entry->total_period, total);
		comparison->changes.items[id].periods[index] =
			(double)entry->total_period / pow(10, cache->profile->count_decimals);
	}
	report_entries_deinit(&report);
}

static void add_sides(struct comparison *comparison, const struct diff_side sides[2],
		      struct report_grouping grouping)
{
	struct frame_cache caches[2];

	/* What is inlined differs between builds, so only real functions are compared. */
	frame_cache_init_compared(caches, sides[0].stack_counts->profile,
				  sides[1].stack_counts->profile, !grouping.counts_children);
	for (size_t i = 0; i < 2 && sort_order_shows_commands(&grouping.order); i++)
		frame_cache_rely_on_commands(&caches[i], sides[i].stack_counts);
	for (size_t i = 0; i < 2; i++) {
		add_side(comparison, &sides[i], i, grouping, &caches[i]);
		frame_cache_deinit(&caches[i]);
	}
}

static double delta_of(const struct change *change)
{
	return change->shares[1] - change->shares[0];
}

/* Below 0 if a side lacks the row. */
static double ratio_of(const struct change *change)
{
	return change->periods[0] > 0 && change->periods[1] > 0
		       ? change->periods[1] / change->periods[0]
		       : -1;
}

static double rank_of(const struct change *change, const struct diff_style *style)
{
	if (style->ranks_by_before)
		return change->shares[0];
	if (style->compute == COMPUTE_RATIO)
		return ratio_of(change);
	return style->compute == COMPUTE_DELTA ? delta_of(change) : fabs(delta_of(change));
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left;
	const struct change *b = right;
	int order = COMPARE(b->rank, a->rank);

	order = order ? order : COMPARE(fabs(delta_of(b)), fabs(delta_of(a)));
	return order ? order : memcmp(a->cells, b->cells, sizeof(a->cells));
}

static void describe_side(const char *role, const struct diff_side *side, struct buffer *out)
{
	const struct profile *profile = side->stack_counts->profile;
	struct sample_counts counts = stack_counts_samples(side->stack_counts, side->event);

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

static void choose_changes(struct comparison *comparison, const struct diff_style *style)
{
	size_t kept = 0;

	vector_each(change, &comparison->changes) {
		change->rank = rank_of(change, style);
		if (fabs(delta_of(change)) >= style->least_points &&
		    (!style->hides_new || change->shares[0] > 0))
			comparison->changes.items[kept++] = *change;
	}
	comparison->changes.count = kept;
	vector_sort(&comparison->changes, compare_changes);
}

/* The columns before the sort keys. */
struct figure {
	const char *heading;
	int width;
	char text[32];
};

#define FIGURE_LIMIT 5

static struct figure share_figure(const char *heading, double share, const char *if_none)
{
	struct figure figure = { heading, SHARE_WIDTH, "" };

	if (share > 0)
		snprintf(figure.text, sizeof(figure.text), "%.2f%%", share);
	else
		snprintf(figure.text, sizeof(figure.text), "%s", if_none);
	return figure;
}

static struct figure computed_figure(const struct change *change, enum diff_compute compute)
{
	struct figure delta = { "Delta", SHARE_WIDTH, "" };
	struct figure ratio = { "Ratio", PERIOD_WIDTH, "N/A" };

	snprintf(delta.text, sizeof(delta.text), "%+.2f", delta_of(change));
	if (ratio_of(change) >= 0)
		snprintf(ratio.text, sizeof(ratio.text), "%.6f", ratio_of(change));
	return compute == COMPUTE_RATIO ? ratio : delta;
}

static size_t list_figures(const struct change *change, const struct diff_style *style,
			   struct figure figures[FIGURE_LIMIT])
{
	size_t count = 0;

	figures[count++] = share_figure("Before", change->shares[0], "new");
	figures[count++] = share_figure("After", change->shares[1], "vanished");
	figures[count++] = computed_figure(change, style->compute);
	for (size_t side = 0; style->shows_periods && side < 2; side++, count++) {
		figures[count] =
			(struct figure){ side ? "Period" : "Base period", PERIOD_WIDTH, "" };
		snprintf(figures[count].text, sizeof(figures[count].text), "%.15g",
			 change->periods[side]);
	}
	return count;
}

/* Their headings, if `change` is NULL. */
static void append_figures(const struct change *change, const struct diff_style *style,
			   struct buffer *out)
{
	struct figure figures[FIGURE_LIMIT];
	size_t count = list_figures(change ? change : &(struct change){ 0 }, style, figures);

	for (size_t i = 0; i < count; i++) {
		const char *text = change ? figures[i].text : figures[i].heading;

		if (style->separator)
			key_columns_append_unpadded(style->separator, text, !i, out);
		else
			buffer_format(out, "%s%*s", i || change ? "  " : "", figures[i].width,
				      text);
	}
}

static void append_headings(const struct key_columns *columns, const struct diff_style *style,
			    struct buffer *out)
{
	struct figure figures[FIGURE_LIMIT];
	size_t count = list_figures(&(struct change){ 0 }, style, figures);

	buffer_append_text(out, "#\n# ");
	append_figures(NULL, style, out);
	key_columns_append_headings(columns, out);
	if (style->separator)
		return;
	for (size_t i = 0; i < count; i++) {
		buffer_append_text(out, i ? "  " : "# ");
		key_columns_append_dots((size_t)figures[i].width, out);
	}
	key_columns_append_rules(columns, out);
}

void diff_write(const struct diff_side sides[2], const struct diff_style *style,
		struct output *output)
{
	struct comparison comparison = { 0 };
	struct buffer *out = &output->pending;
	struct key_columns columns;

	strings_init(&comparison.texts);
	add_sides(&comparison, sides, style->grouping);
	choose_changes(&comparison, style);
	key_columns_init(&columns, &style->grouping.order, &comparison.texts);
	columns.separator = style->separator;
	vector_each(change, &comparison.changes)
		key_columns_fit(&columns, change->cells);
	describe_side("Before", &sides[0], out);
	describe_side("After", &sides[1], out);
	append_headings(&columns, style, out);
	vector_each(change, &comparison.changes) {
		append_figures(change, style, out);
		key_columns_append_row(&columns, change->cells, out);
		output_drain(output);
	}
	intern_table_deinit(&comparison.changes);
	strings_deinit(&comparison.texts);
}
