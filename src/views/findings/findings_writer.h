/* Prints the findings of `sonde trace analyze` and `sonde watch`, as text tables or as JSON. */
#pragma once

#include "analysis/trace/findings.h"
#include "base/buffer.h"

struct findings_style {
	uint64_t most_rows; /* of each table; 0 for all */
	bool shows_all_histograms;
	const char *advice; /* follows the number of rows that are left out; or NULL */
};

static inline size_t findings_rows_shown(const struct finding *table, struct findings_style style)
{
	return style.most_rows ? MIN(table->rows.count, style.most_rows) : table->rows.count;
}

/* The text without its heading and notes. */
void findings_write_tables(const struct findings *findings, struct findings_style style,
			   struct buffer *out);
void findings_write_text(const struct findings *findings, struct findings_style style,
			 struct buffer *out);
void findings_write_json(const struct findings *findings, struct findings_style style,
			 struct buffer *out);
