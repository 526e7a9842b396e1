/* The results of analysing a trace: tables of typed cells, and notes. All zeroes is empty. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

typedef VECTOR(uint64_t) length_vector;

enum cell_kind {
	CELL_TEXT,
	CELL_COUNT,
	CELL_TIME, /* nanoseconds */
	CELL_BYTES,
	CELL_REAL,
};

struct cell {
	const char *key;
	enum cell_kind kind;
	const char *text;
	uint64_t number;
	double real;
};

#define BUCKET_COUNT 65

struct finding_row {
	uint64_t rank; /* the highest comes first */
	size_t first_cell;
	size_t cell_count;
	uint64_t *buckets; /* or NULL. Bucket N counts the lengths that have N bits */
};

struct finding {
	const char *key;
	const char *title;
	size_t histograms_shown; /* of its first rows, in text */
	VECTOR(struct finding_row) rows;
};

struct findings {
	VECTOR(struct finding) tables;
	VECTOR(struct cell) cells;
	text_vector notes;
	uint64_t duration; /* of the trace, in nanoseconds */
	uint64_t lost;	   /* events */
	struct arena arena;
};

void findings_deinit(struct findings *findings);

/* Each adds to the last table or row. All rows of a table have the same keys, which are borrowed.
 */
void findings_add_table(struct findings *findings, const char *key, const char *title,
			size_t histograms_shown);
void findings_add_row(struct findings *findings, uint64_t rank);
void findings_add_text(struct findings *findings, const char *key, const char *format, ...)
	PRINTF_LIKE(3);
void findings_add_number(struct findings *findings, const char *key, enum cell_kind kind,
			 uint64_t number);
void findings_add_real(struct findings *findings, const char *key, double real);
/*
 * Adds the durations' count, sum, percentiles and histogram. It sorts them. There is at least one.
 */
void findings_add_lengths(struct findings *findings, length_vector *lengths);
void findings_add_note(struct findings *findings, const char *format, ...) PRINTF_LIKE(2);
size_t findings_row_count(const struct findings *findings);
/* Orders each table's rows by rank. Call it once all are added. */
void findings_sort(struct findings *findings);

static inline uint64_t bucket_floor(unsigned bucket)
{
	return bucket ? (uint64_t)1 << (bucket - 1) : 0;
}
