#include "views/diff/diff.h"

#include <stdio.h>

#include "base/text.h"
#include "views/text_table.h"

#define SHARE_WIDTH 8
#define PERIOD_WIDTH 14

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

/* The columns before the sort keys. */
struct figure {
	const char *heading;
	size_t width;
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

static struct figure computed_figure(const struct diff_row *row, enum diff_compute compute)
{
	struct figure delta = { "Delta", SHARE_WIDTH, "" };
	struct figure ratio = { "Ratio", PERIOD_WIDTH, "N/A" };

	snprintf(delta.text, sizeof(delta.text), "%+.2f", diff_row_delta(row));
	if (diff_row_ratio(row) >= 0)
		snprintf(ratio.text, sizeof(ratio.text), "%.6f", diff_row_ratio(row));
	return compute == COMPUTE_RATIO ? ratio : delta;
}

static size_t list_figures(const struct diff_row *row, const struct diff_style *style,
			   struct figure figures[FIGURE_LIMIT])
{
	size_t count = 0;

	figures[count++] = share_figure("Before", row->shares[0], "new");
	figures[count++] = share_figure("After", row->shares[1], "vanished");
	figures[count++] = computed_figure(row, style->options.compute);
	for (size_t side = 0; style->shows_periods && side < 2; side++, count++) {
		figures[count] =
			(struct figure){ side ? "Period" : "Base period", PERIOD_WIDTH, "" };
		snprintf(figures[count].text, sizeof(figures[count].text), "%.15g",
			 row->periods[side]);
	}
	return count;
}

static void add_columns(struct text_table *table, const struct profile_diff *diff,
			const struct diff_style *style)
{
	const struct sort_order *order = &style->options.grouping.order;
	struct figure figures[FIGURE_LIMIT];
	size_t count = list_figures(&(struct diff_row){ 0 }, style, figures);

	for (size_t i = 0; i < count; i++)
		text_table_add_column(table, figures[i].heading, ALIGN_RIGHT, figures[i].width);
	for (size_t i = 0; i < order->count; i++) {
		text_table_add_column(table, order->keys[i]->heading, ALIGN_LEFT, 0);
		vector_each(row, &diff->rows)
			text_table_fit(table, count + i, strings_get(&diff->texts, row->cells[i]));
	}
}

static void append_row(const struct text_table *table, const struct profile_diff *diff,
		       const struct diff_row *row, const struct diff_style *style,
		       struct buffer *out)
{
	struct figure figures[FIGURE_LIMIT];
	size_t count = list_figures(row, style, figures);

	for (size_t i = 0; i < count; i++)
		text_table_append_cell(table, i, figures[i].text, out);
	for (size_t i = count; i < table->columns.count; i++)
		text_table_append_cell(table, i, strings_get(&diff->texts, row->cells[i - count]),
				       out);
}

void diff_write(const struct diff_side sides[2], const struct diff_style *style,
		struct output *output)
{
	LOCAL_TEXT_TABLE(table) = text_table_like_perf(style->separator);
	CLEANUP(profile_diff_deinit) struct profile_diff diff;
	struct buffer *out = &output->pending;

	profile_diff_init(&diff, sides, &style->options);
	add_columns(&table, &diff, style);
	describe_side("Before", &sides[0], out);
	describe_side("After", &sides[1], out);
	buffer_append_text(out, "#\n");
	text_table_append_headings(&table, out);
	text_table_append_rule(&table, out);
	vector_each(row, &diff.rows) {
		append_row(&table, &diff, row, style, out);
		output_drain(output);
	}
}
