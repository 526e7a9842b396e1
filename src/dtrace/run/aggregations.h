/*
 * D's aggregations in user space: the sum of all that has been fetched from the BPF maps so far.
 *
 * Each entry in a map belongs to a generation. Closing a generation sends later firings to new
 * entries, so the older ones can be fetched and deleted without a race.
 */
#pragma once

#include "dtrace/run/value.h"

struct d_bucket {
	int64_t label; /* the bucket's value that is nearest to 0; below a range, one less than its
			  start */
	int64_t count;
};

struct d_row {
	uint64_t words[D_WORD_LIMIT];
	VECTOR(struct d_bucket) buckets; /* sorted; only those that were used */
	bool has_data;
	uint32_t hash;
	size_t key_count;
	struct d_value keys[]; /* their bytes follow */
};

struct d_table {
	const struct d_aggregation *aggregation;
	VECTOR(struct d_row *) rows;
	struct hash_index index;
	int64_t divisor;
	bool was_printed;
};

struct d_entry {
	uint64_t generation;
	const uint8_t *key;
	uint64_t words[D_WORD_LIMIT];
};

struct d_aggregations {
	struct d_loader *loader;
	struct d_symbolizer *symbolizer;
	VECTOR(struct d_table) tables; /* by the aggregations' ids */
	uint64_t generation;	       /* earlier generations have been fetched */
	uint64_t settled_generation; /* no firing can add to earlier ones, and the caller will want
					them */
	VECTOR(struct d_entry) entries; /* fetched but not yet in the tables, the next one last */
	struct arena entry_keys;
	struct buffer keys;
	struct buffer values;
	struct buffer fetched_keys;
};

void d_aggregations_init(struct d_aggregations *tables, struct d_loader *loader,
			 struct d_symbolizer *symbolizer);
void d_aggregations_deinit(struct d_aggregations *tables);

/* Returns the generation that starts. */
uint64_t d_aggregations_close_generation(struct d_aggregations *tables);
/* Adds the maps' entries from before `generation` to the tables. */
MUST_CHECK struct error *d_aggregations_fetch(struct d_aggregations *tables, uint64_t generation);

void d_combine(const struct d_aggregation *aggregation, uint64_t *sum, const uint64_t *words);
void d_table_add(struct d_table *table, const struct d_value *keys, int64_t bucket,
		 const uint64_t *words);
/* NULL if there is none. */
struct d_row *d_table_find(const struct d_table *table, const struct d_value *keys);
void d_table_clear(struct d_table *table);
/* trunc(): keeps the `count` highest rows, or the lowest if it is negative. */
void d_table_truncate(struct d_table *table, int64_t count);

/* The value before normalize(). Here and in d_compare_rows(), a NULL row is empty. */
int64_t d_row_value(const struct d_aggregation *aggregation, const struct d_row *row);
int d_compare_rows(const struct d_aggregation *aggregation, const struct d_row *left,
		   const struct d_row *right);
/* Compares the keys from index `first` on, wrapping round to those before it. */
int d_compare_keys(const struct d_row *left, const struct d_row *right, size_t first);
