#include <inttypes.h>
#include <string.h>

#include "analysis/trace/findings.h"
#include "base/text.h"

#define BAR_WIDTH 40
/* A longer name pushes its own row aside, and not all the others. */
#define WIDEST_COLUMN 60

/* To three digits. */
static char *format_time(uint64_t nanoseconds)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double value = (double)nanoseconds;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
		value /= 1000;
	return string_format("%.*f %s",
			     !unit || value >= 99.95 ? 0
			     : value >= 9.995	     ? 1
						     : 2,
			     value, units[unit]);
}

static char *format_cell(const struct cell *cell, bool is_heading)
{
	struct buffer text = { 0 };

	if (is_heading) {
		buffer_append_text(&text, cell->key);
		for (char *next = buffer_text(&text); (next = strchr(next, '_'));)
			*next = ' ';
	} else if (cell->kind == CELL_TIME) {
		return format_time(cell->number);
	} else if (cell->kind == CELL_BYTES && cell->number < KIB) {
		buffer_format(&text, "%" PRIu64 " B", cell->number);
	} else if (cell->kind == CELL_BYTES) {
		text_append_size(&text, cell->number);
	} else if (cell->kind == CELL_REAL) {
		buffer_format(&text, "%.1f", cell->real);
	} else if (cell->kind == CELL_COUNT) {
		buffer_format(&text, "%" PRIu64, cell->number);
	} else {
		buffer_append_text(&text, cell->text);
	}
	return buffer_text(&text);
}

static void append_row(const struct cell *cells, size_t count, const size_t *widths,
		       bool is_heading, struct buffer *out)
{
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *text = format_cell(&cells[i], is_heading);
		int gap = (int)(widths[i] - MIN(widths[i], text_width(text)));
		bool is_left = cells[i].kind == CELL_TEXT;

		buffer_format(out, "  %*s%s%*s", is_left ? 0 : gap, "", text,
			      is_left && i + 1 < count ? gap : 0, "");
	}
	buffer_append_byte(out, '\n');
}

static void append_histogram(const char *name, const uint64_t *buckets, struct buffer *out)
{
	static const char bar[BAR_WIDTH + 1] = "########################################";
	unsigned first = BUCKET_COUNT;
	unsigned last = 0;
	uint64_t most = 1;

	for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++) {
		first = buckets[bucket] ? MIN(first, bucket) : first;
		last = buckets[bucket] ? bucket : last;
		most = MAX(most, buckets[bucket]);
	}
	buffer_format(out, "\n  %s\n", name);
	for (unsigned bucket = first; bucket <= last; bucket++) {
		AUTO_FREE char *from = format_time(bucket_floor(bucket));
		AUTO_FREE char *until = format_time(bucket ? 2 * bucket_floor(bucket) : 1);

		buffer_format(out, "  %9s .. %-9s %9" PRIu64 "%s%.*s\n", from, until,
			      buckets[bucket], buckets[bucket] ? " " : "",
			      (int)((buckets[bucket] * BAR_WIDTH + most - 1) / most), bar);
	}
}

static void append_table(const struct findings *findings, struct finding *table,
			 struct findings_style style, struct buffer *out)
{
	size_t shown = finding_sort(table, style.most_rows);
	const struct finding_row *rows = table->rows.items;
	const struct cell *cells = findings->cells.items;
	size_t columns = rows->cell_count;
	AUTO_FREE size_t *widths = NEW_ARRAY(size_t, columns);

	for (size_t i = 0; i < shown * columns; i++) {
		const struct cell *cell = &cells[rows[i / columns].first_cell + i % columns];
		AUTO_FREE char *text = format_cell(cell, false);
		size_t width = MAX(text_width(text), strlen(cell->key));

		widths[i % columns] = MAX(widths[i % columns], MIN(width, WIDEST_COLUMN));
	}
	buffer_format(out, "\n%s\n", table->title);
	append_row(&cells[rows->first_cell], columns, widths, true, out);
	for (size_t i = 0; i < shown; i++)
		append_row(&cells[rows[i].first_cell], columns, widths, false, out);
	if (shown < table->rows.count)
		buffer_format(out, "  and %zu more%s\n", table->rows.count - shown,
			      style.advice ? style.advice : "");
	for (size_t i = 0; i < shown && (style.shows_all_histograms || i < table->histograms_shown);
	     i++) {
		if (rows[i].buckets)
			append_histogram(cells[rows[i].first_cell].text, rows[i].buckets, out);
	}
}

void findings_write_tables(struct findings *findings, struct findings_style style,
			   struct buffer *out)
{
	vector_each(table, &findings->tables) {
		if (table->rows.count)
			append_table(findings, table, style, out);
	}
}

void findings_write_text(struct findings *findings, struct findings_style style, struct buffer *out)
{
	AUTO_FREE char *duration = format_time(style.duration);

	buffer_format(out, "# %s of trace; %" PRIu64 " events lost\n", duration, style.lost);
	vector_each(note, &findings->notes)
		buffer_format(out, "# %s\n", *note);
	findings_write_tables(findings, style, out);
}
