#include "analysis/trace/findings.h"

#include <string.h>

#include "base/text.h"

void findings_deinit(struct findings *findings)
{
	vector_each(table, &findings->tables) {
		vector_each(row, &table->rows)
			free(row->buckets);
		vector_deinit(&table->rows);
	}
	vector_deinit(&findings->tables);
	vector_deinit(&findings->cells);
	vector_deinit(&findings->notes);
	arena_deinit(&findings->arena);
}

void findings_add_table(struct findings *findings, const char *key, const char *title,
			size_t histograms_shown)
{
	vector_push(&findings->tables, { key, title, .histograms_shown = histograms_shown });
}

void findings_add_row(struct findings *findings, uint64_t rank)
{
	vector_push(&vector_last(&findings->tables).rows,
		    { rank, .first_cell = findings->cells.count });
}

static struct finding_row *last_row(struct findings *findings)
{
	return &vector_last(&vector_last(&findings->tables).rows);
}

static void add_cell(struct findings *findings, struct cell cell)
{
	vector_push(&findings->cells, cell);
	last_row(findings)->cell_count++;
}

static __attribute__((format(printf, 2, 0))) const char *keep(struct findings *findings,
							      const char *format, va_list arguments)
{
	AUTO_FREE char *text = string_vformat(format, arguments);
	LOCAL_BUFFER(printable);

	text_append_printable(&printable, text);
	return arena_copy_text(&findings->arena, buffer_text(&printable), printable.size);
}

void findings_add_text(struct findings *findings, const char *key, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_cell(findings,
		 (struct cell){ key, CELL_TEXT, .text = keep(findings, format, arguments) });
	va_end(arguments);
}

void findings_add_note(struct findings *findings, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	const char *note = keep(findings, format, arguments);

	va_end(arguments);
	vector_each(earlier, &findings->notes) {
		if (!strcmp(*earlier, note))
			return;
	}
	vector_push(&findings->notes, note);
}

void findings_add_number(struct findings *findings, const char *key, enum cell_kind kind,
			 uint64_t number)
{
	add_cell(findings, (struct cell){ key, kind, .number = number });
}

void findings_add_real(struct findings *findings, const char *key, double real)
{
	add_cell(findings, (struct cell){ key, CELL_REAL, .real = real });
}

void findings_add_lengths(struct findings *findings, length_vector *lengths)
{
	/* By nearest rank, so each is a length that occurred. */
	static const struct {
		const char *key;
		size_t thousandths;
	} ranks[] = { { "min", 0 },   { "p50", 500 },	{ "p90", 900 },
		      { "p99", 990 }, { "p99.9", 999 }, { "max", 1000 } };
	uint64_t *buckets = last_row(findings)->buckets = NEW_ARRAY(uint64_t, BUCKET_COUNT);
	uint64_t total = 0;

	vector_sort(lengths, compare_leading_u64);
	vector_each(length, lengths) {
		total += *length;
		buckets[*length ? 64 - __builtin_clzll(*length) : 0]++;
	}
	findings_add_number(findings, "count", CELL_COUNT, lengths->count);
	findings_add_number(findings, "total", CELL_TIME, total);
	for (size_t i = 0; i < COUNT_OF(ranks); i++) {
		size_t rank = (ranks[i].thousandths * lengths->count + 999) / 1000;

		findings_add_number(findings, ranks[i].key, CELL_TIME,
				    lengths->items[rank ? rank - 1 : 0]);
	}
}

size_t findings_row_count(const struct findings *findings)
{
	size_t count = 0;

	vector_each(table, &findings->tables)
		count += table->rows.count;
	return count;
}

static int compare_rows(const void *left, const void *right)
{
	const struct finding_row *a = left;
	const struct finding_row *b = right;

	return a->rank != b->rank ? COMPARE(b->rank, a->rank)
				  : COMPARE(a->first_cell, b->first_cell);
}

void findings_sort(struct findings *findings)
{
	vector_each(table, &findings->tables)
		vector_sort(&table->rows, compare_rows);
}
