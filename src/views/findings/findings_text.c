/* Findings as text: a table for each, with latency histograms under it. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "views/findings/findings_writer.h"
#include "views/text_table.h"

#define BAR_WIDTH 40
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

static char *format_cell(const struct cell *cell)
{
	struct buffer text = { 0 };

	if (cell->kind == CELL_TIME) {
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

static enum text_alignment alignment_of(const struct cell *cell)
{
	return cell->kind == CELL_TEXT ? ALIGN_LEFT : ALIGN_RIGHT;
}

/* A heading is the cell's key, with blanks for underscores. */
static const char *heading_of(const struct cell *cell, struct arena *arena)
{
	char *heading = arena_copy_text(arena, cell->key, strlen(cell->key));

	for (char *next = heading; (next = strchr(next, '_'));)
		*next = ' ';
	return heading;
}

static void append_rows(const struct cell *cells, const struct finding_row *rows, size_t count,
			struct buffer *out)
{
	LOCAL_TEXT_TABLE(table) = { .indent = TEXT_TABLE_GAP, .widest = WIDEST_COLUMN };
	CLEANUP(arena_deinit) struct arena headings = { 0 };

	for (size_t i = 0; i < rows->cell_count; i++) {
		const struct cell *first = &cells[rows->first_cell + i];

		text_table_add_column(&table, heading_of(first, &headings), alignment_of(first), 0);
		for (size_t row = 0; row < count; row++) {
			AUTO_FREE char *text = format_cell(&cells[rows[row].first_cell + i]);

			text_table_fit(&table, i, text);
		}
	}
	text_table_append_headings(&table, out);
	for (size_t row = 0; row < count; row++) {
		for (size_t i = 0; i < table.columns.count; i++) {
			const struct cell *cell = &cells[rows[row].first_cell + i];
			AUTO_FREE char *text = format_cell(cell);

			/* A column of ids may also hold the text for an unknown one. */
			table.columns.items[i].alignment = alignment_of(cell);
			text_table_append_cell(&table, i, text, out);
		}
	}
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

static void append_table(const struct findings *findings, const struct finding *table,
			 struct findings_style style, struct buffer *out)
{
	size_t shown = findings_rows_shown(table, style);
	const struct finding_row *rows = table->rows.items;
	const struct cell *cells = findings->cells.items;

	buffer_format(out, "\n%s\n", table->title);
	append_rows(cells, rows, shown, out);
	if (shown < table->rows.count)
		buffer_format(out, "  and %zu more%s\n", table->rows.count - shown,
			      style.advice ? style.advice : "");
	for (size_t i = 0; i < shown && (style.shows_all_histograms || i < table->histograms_shown);
	     i++) {
		if (rows[i].buckets)
			append_histogram(cells[rows[i].first_cell].text, rows[i].buckets, out);
	}
}

void findings_write_tables(const struct findings *findings, struct findings_style style,
			   struct buffer *out)
{
	vector_each(table, &findings->tables) {
		if (table->rows.count)
			append_table(findings, table, style, out);
	}
}

void findings_write_text(const struct findings *findings, struct findings_style style,
			 struct buffer *out)
{
	AUTO_FREE char *duration = format_time(findings->duration);

	buffer_format(out, "# %s of trace; %" PRIu64 " events lost\n", duration, findings->lost);
	vector_each(note, &findings->notes)
		buffer_format(out, "# %s\n", *note);
	findings_write_tables(findings, style, out);
}
