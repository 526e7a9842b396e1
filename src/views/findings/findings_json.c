/* Findings as one JSON object, with an array of rows for each table. */
#include "base/json.h"
#include "views/findings/findings_writer.h"

static void add_cell(struct json *json, const struct cell *cell)
{
	AUTO_FREE char *key = string_format("%s%s", cell->key,
					    cell->kind == CELL_TIME    ? "_ns"
					    : cell->kind == CELL_BYTES ? "_bytes"
								       : "");

	if (cell->kind == CELL_TEXT)
		json_text(json, key, cell->text);
	else if (cell->kind == CELL_REAL)
		json_real(json, key, cell->real);
	else
		json_unsigned(json, key, cell->number);
}

static void add_histogram(struct json *json, const uint64_t *buckets)
{
	json_open(json, "histogram", '[');
	for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++) {
		if (!buckets[bucket])
			continue;
		json_open(json, NULL, '{');
		json_unsigned(json, "from_ns", bucket_floor(bucket));
		json_unsigned(json, "to_ns", bucket ? 2 * bucket_floor(bucket) - 1 : 0);
		json_unsigned(json, "count", buckets[bucket]);
		json_close(json, '}');
	}
	json_close(json, ']');
}

void findings_write_json(const struct findings *findings, struct findings_style style,
			 struct buffer *out)
{
	struct json json = { .out = out };

	json_open(&json, NULL, '{');
	json_unsigned(&json, "duration_ns", findings->duration);
	json_unsigned(&json, "lost", findings->lost);
	json_open(&json, "notes", '[');
	vector_each(note, &findings->notes)
		json_text(&json, NULL, *note);
	json_close(&json, ']');
	vector_each(table, &findings->tables) {
		size_t count = findings_rows_shown(table, style);

		json_open(&json, table->key, '[');
		for (const struct finding_row *row = table->rows.items; count--; row++) {
			json_open(&json, NULL, '{');
			for (size_t i = 0; i < row->cell_count; i++)
				add_cell(&json, &findings->cells.items[row->first_cell + i]);
			if (row->buckets)
				add_histogram(&json, row->buckets);
			json_close(&json, '}');
		}
		json_close(&json, ']');
	}
	json_close(&json, '}');
	json_end_line(&json);
}
