#include "dtrace/run/aggregations.h"

#include <math.h>

void d_aggregations_init(struct d_aggregations *tables, struct d_loader *loader,
			 struct d_symbolizer *symbolizer)
{
	*tables = (struct d_aggregations){ loader, .symbolizer = symbolizer };
	vector_each(aggregation, &loader->script->aggregations)
		vector_push(&tables->tables, { *aggregation, .divisor = 1 });
}

void d_aggregations_deinit(struct d_aggregations *tables)
{
	vector_each(table, &tables->tables) {
		d_table_truncate(table, 0);
		vector_deinit(&table->rows);
	}
	vector_deinit(&tables->tables);
	vector_deinit(&tables->entries);
	arena_deinit(&tables->entry_keys);
	buffer_deinit(&tables->keys);
	buffer_deinit(&tables->values);
	buffer_deinit(&tables->fetched_keys);
}

static uint32_t hash_keys(const struct d_value *keys, size_t count)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < count; i++)
		hash = hash_mix(hash, keys[i].bytes.size
					      ? hash_bytes(keys[i].bytes.data, keys[i].bytes.size)
					      : keys[i].number);
	return (uint32_t)hash;
}

struct d_row *d_table_find(const struct d_table *table, const struct d_value *keys)
{
	size_t count = table->aggregation->entries.keys.count;
	uint32_t hash = hash_keys(keys, count);
	size_t position = hash;

	for (uint32_t id; hash_index_next(&table->index, hash, &position, &id);) {
		size_t equal = 0;

		while (equal < count &&
		       !d_value_compare(&keys[equal], &table->rows.items[id]->keys[equal]))
			equal++;
		if (equal == count)
			return table->rows.items[id];
	}
	return NULL;
}

static struct d_row *add_row(struct d_table *table, const struct d_value *keys)
{
	const d_fields *fields = &table->aggregation->entries.keys;
	size_t size = sizeof(struct d_row) + fields->count * sizeof(*keys);

	for (size_t i = 0; i < fields->count; i++)
		size += keys[i].bytes.size;
	struct d_row *row = allocate_zeroed(1, size);
	uint8_t *bytes = (uint8_t *)&row->keys[fields->count];

	row->hash = hash_keys(keys, fields->count);
	row->key_count = fields->count;
	for (size_t i = 0; i < fields->count; bytes += keys[i++].bytes.size) {
		row->keys[i] = (struct d_value){ fields->items[i].type,
						 keys[i].number,
						 { bytes, keys[i].bytes.size } };
		if (keys[i].bytes.size)
			memcpy(bytes, keys[i].bytes.data, keys[i].bytes.size);
	}
	vector_push(&table->rows, row);
	hash_index_append(&table->index, row->hash);
	return row;
}

static void add_to_bucket(struct d_row *row, int64_t label, uint64_t count)
{
	size_t index = row->buckets.count;

	while (index && row->buckets.items[index - 1].label >= label)
		index--;
	if (index == row->buckets.count || row->buckets.items[index].label != label) {
		vector_push(&row->buckets, { 0 });
		memmove(&row->buckets.items[index + 1], &row->buckets.items[index],
			(row->buckets.count - 1 - index) * sizeof(struct d_bucket));
		row->buckets.items[index] = (struct d_bucket){ label, 0 };
	}
	row->buckets.items[index].count =
		(int64_t)((uint64_t)row->buckets.items[index].count + count);
}

void d_combine(const struct d_aggregation *aggregation, uint64_t *sum, const uint64_t *words)
{
	if (aggregation->function == D_MIN || aggregation->function == D_MAX) {
		*sum = MAX(*sum, *words);
		return;
	}
	for (uint32_t i = 0; i < d_word_count(aggregation); i++)
		sum[i] += words[i];
	if (aggregation->function == D_STDDEV)
		sum[3] += sum[2] < words[2];
}

void d_table_add(struct d_table *table, const struct d_value *keys, int64_t bucket,
		 const uint64_t *words)
{
	struct d_row *row = d_table_find(table, keys);

	if (!row)
		row = add_row(table, keys);
	row->has_data = true;
	if (d_is_histogram(table->aggregation))
		add_to_bucket(row, bucket, *words);
	else
		d_combine(table->aggregation, row->words, words);
}

void d_table_clear(struct d_table *table)
{
	vector_each(row, &table->rows) {
		memset((*row)->words, 0, sizeof((*row)->words));
		(*row)->buckets.count = 0;
		(*row)->has_data = false;
	}
}

static int compare_rows(const void *left, const void *right, void *aggregation)
{
	const struct d_row *first = *(struct d_row *const *)left;
	const struct d_row *second = *(struct d_row *const *)right;
	int order = d_compare_rows(aggregation, first, second);

	return order ? order : d_compare_keys(first, second, 0);
}

void d_table_truncate(struct d_table *table, int64_t count)
{
	size_t total = table->rows.count;
	size_t kept = MIN(count < 0 ? -(uint64_t)count : (uint64_t)count, total);
	size_t first = count < 0 ? 0 : total - kept;

	if (kept)
		qsort_r(table->rows.items, total, sizeof(struct d_row *), compare_rows,
			(void *)table->aggregation);
	hash_index_deinit(&table->index);
	table->rows.count = 0;
	for (size_t i = 0; i < total; i++) {
		struct d_row *row = table->rows.items[i];

		if (i - first < kept) {
			table->rows.items[table->rows.count++] = row;
			hash_index_append(&table->index, row->hash);
		} else {
			vector_deinit(&row->buckets);
			free(row);
		}
	}
}

/* The squares are taken about the whole part of the mean, so large values lose no precision. */
static int64_t deviation(const uint64_t *words)
{
	int64_t count = (int64_t)words[0];
	int64_t sum = (int64_t)words[1];
	int64_t mean = sum / count;
	__uint128_t squares = (__uint128_t)words[3] << 64 | words[2];
	long double rest = (long double)(sum % count) / count;

	squares -=
		(__uint128_t)mean * (__uint128_t)(2 * (__int128_t)sum - (__int128_t)count * mean);
	return (int64_t)fminl(sqrtl(fmaxl((long double)squares / count - rest * rest, 0)),
			      (long double)INT64_MAX);
}

int64_t d_row_value(const struct d_aggregation *aggregation, const struct d_row *row)
{
	if (!row || !row->has_data)
		return 0;
	switch (aggregation->function) {
	case D_AVG:
		return row->words[0] ? (int64_t)row->words[1] / (int64_t)row->words[0] : 0;
	case D_STDDEV:
		return row->words[0] ? deviation(row->words) : 0;
	case D_MIN:
	case D_MAX:
		return (int64_t)(row->words[0] ^ d_min_max_mask(aggregation->function));
	default:
		return (int64_t)row->words[0];
	}
}

struct weight {
	__int128_t total;
	int64_t zeroes;
};

static struct weight weigh(const struct d_row *row)
{
	struct weight weight = { 0 };

	for (size_t i = 0; row && i < row->buckets.count; i++) {
		const struct d_bucket *bucket = &row->buckets.items[i];

		weight.total =
			(__int128_t)((__uint128_t)weight.total +
				     (__uint128_t)((__int128_t)bucket->label * bucket->count));
		if (!bucket->label)
			weight.zeroes = bucket->count;
	}
	return weight;
}

/* Histograms are ordered by the sum of their values, and then by their count of zeroes. */
int d_compare_rows(const struct d_aggregation *aggregation, const struct d_row *left,
		   const struct d_row *right)
{
	if (!d_is_histogram(aggregation)) {
		int64_t first = d_row_value(aggregation, left);
		int64_t second = d_row_value(aggregation, right);

		return COMPARE(first, second);
	}
	struct weight first = weigh(left);
	struct weight second = weigh(right);

	return first.total != second.total ? COMPARE(first.total, second.total)
					   : COMPARE(first.zeroes, second.zeroes);
}

int d_compare_keys(const struct d_row *left, const struct d_row *right, size_t first)
{
	size_t count = left->key_count;
	int order = 0;

	first = first < count ? first : 0;
	for (size_t i = 0; !order && i < count; i++)
		order = d_value_compare(&left->keys[(first + i) % count],
					&right->keys[(first + i) % count]);
	return order;
}
