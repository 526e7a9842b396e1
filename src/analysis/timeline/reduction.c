/*
 * Light samples and waits are pooled, thread by thread. One row of each pool is drawn at random, in
 * proportion to its weight, and takes the weight of the others. So each thread's totals stay exact,
 * each stack's are unbiased, and heavy rows stay as they were.
 */
#include "analysis/timeline/reduction.h"

#include "base/hash.h"
#include "model/timeline/pruning.h"

#define DROPPED NO_THREAD

struct rows {
	char *items;
	size_t *count;
	size_t size;
};

#define ROWS_OF(table)                                                                             \
	((struct rows){ (char *)(table)->items, &(table)->count, vector_item_size(table) })

struct pooling {
	uint32_t (*kind)(const void *row); /* rows of different kinds are not pooled */
	uint64_t (*weight)(const void *row);
	void (*absorb)(void *row, const void *other);
	bool has_one_unit; /* so what is heavy does not depend on the kind */
};

struct pool {
	uint32_t thread;
	uint32_t kind;
	/* The key ends here. */
	struct row_header *drawn;
	double weight;
};

static struct row_header *row_at(struct rows rows, size_t index)
{
	return (struct row_header *)(rows.items + index * rows.size);
}

static void close_up(struct rows rows)
{
	size_t kept = 0;

	for (size_t i = 0; i < *rows.count; i++) {
		if (row_at(rows, i)->thread != DROPPED)
			memmove(row_at(rows, kept++), row_at(rows, i), rows.size);
	}
	*rows.count = kept;
}

static void say(struct timeline *timeline, size_t kept, size_t all, const char *what)
{
	AUTO_FREE char *sentence = string_format("%zu of %zu %s", kept, all, what);

	if (kept < all)
		vector_push(&timeline->reductions, timeline_intern(timeline, sentence));
}

/* The weight at which pools close, so that the rows of one kind make about `wanted` of them. */
static double find_pool_weight(struct rows rows, const struct pooling *pooling, uint32_t kind,
			       double wanted)
{
	double most = 0x1p64;

	for (int round = 0; round < 16; round++) {
		double light = 0;
		double heavy = 0;

		for (size_t i = 0; i < *rows.count; i++) {
			double weight = (double)pooling->weight(row_at(rows, i));

			if (pooling->has_one_unit || pooling->kind(row_at(rows, i)) == kind)
				*(weight < most ? &light : &heavy) += weight < most ? weight : 1;
		}
		double next = heavy < wanted ? light / (wanted - heavy) : most;

		if (next > 0.95 * most)
			break;
		most = next;
	}
	return most;
}

static void add_to_pool(struct pool *pool, struct row_header *row, const struct pooling *pooling,
			uint64_t lot)
{
	double weight = (double)pooling->weight(row);

	pool->weight += weight;
	if (!pool->drawn) {
		pool->drawn = row;
		return;
	}
	struct row_header *loser = row;

	if ((double)lot * 0x1p-64 * pool->weight < weight) {
		loser = pool->drawn;
		pool->drawn = row;
	}
	pooling->absorb(pool->drawn, loser);
	loser->thread = DROPPED;
}

static void pool_rows(struct rows rows, const struct pooling *pooling, size_t kinds, size_t limit)
{
	AUTO_FREE double *most = NEW_ARRAY(double, kinds);
	INTERN_TABLE(struct pool) pools = { 0 };

	for (size_t i = 0; i < *rows.count; i++)
		most[pooling->kind(row_at(rows, i))] += (double)limit / (double)*rows.count;
	for (uint32_t kind = 0; kind < kinds; kind++) {
		if (pooling->has_one_unit)
			most[kind] =
				kind ? most[0] : find_pool_weight(rows, pooling, 0, (double)limit);
		else if (most[kind] > 0)
			most[kind] = find_pool_weight(rows, pooling, kind, most[kind]);
	}
	for (size_t i = 0; i < *rows.count; i++) {
		struct row_header *row = row_at(rows, i);
		struct pool key = { row->thread, .kind = pooling->kind(row) };

		if ((double)pooling->weight(row) >= most[key.kind])
			continue;
		uint32_t id = intern_table_add(&pools, &key, offsetof(struct pool, drawn));

		add_to_pool(&pools.items[id], row, pooling, hash_mix(hash_mix(0, i), i));
		if (pools.items[id].weight >= most[key.kind])
			pools.items[id] = key;
	}
	intern_table_deinit(&pools);
	close_up(rows);
}

static uint32_t sample_kind(const void *row)
{
	const struct timeline_sample *sample = row;

	return 2 * sample->measure + sample->is_not_sampled;
}

static uint64_t sample_weight(const void *row)
{
	const struct timeline_sample *sample = row;

	return MAX(sample->period, sample->count);
}

static void absorb_sample(void *row, const void *other)
{
	struct timeline_sample *sample = row;
	const struct timeline_sample *absorbed = other;

	sample->count += absorbed->count;
	sample->period += absorbed->period;
	sample->wall += absorbed->wall;
}

static uint32_t wait_kind(const void *row)
{
	return ((const struct timeline_wait *)row)->reason;
}

static uint64_t wait_weight(const void *row)
{
	return wait_time_sum(((const struct timeline_wait *)row)->weight);
}

static void absorb_wait(void *row, const void *other)
{
	struct timeline_wait *wait = row;
	const struct timeline_wait *absorbed = other;

	wait->weight.blocked += absorbed->weight.blocked;
	wait->weight.runnable += absorbed->weight.runnable;
}

/*
 * For rows that have their length right after their start. An outer slice is never shorter than an
 * inner one.
 */
static void keep_longest(struct rows rows, size_t limit)
{
	AUTO_FREE uint64_t *lengths = NEW_ARRAY(uint64_t, *rows.count);

	for (size_t i = 0; i < *rows.count; i++)
		lengths[i] = *(uint64_t *)(row_at(rows, i) + 1);
	qsort(lengths, *rows.count, sizeof(*lengths), compare_leading_u64);
	uint64_t least = lengths[*rows.count - limit];
	size_t ties = array_upper_bound(lengths, *rows.count, sizeof(*lengths), least) -
		      (*rows.count - limit);

	for (size_t i = 0; i < *rows.count; i++) {
		uint64_t length = *(uint64_t *)(row_at(rows, i) + 1);

		if (length == least && ties)
			ties--;
		else if (length <= least)
			row_at(rows, i)->thread = DROPPED;
	}
	close_up(rows);
}

/* Rare events stay whole, since the rare one is most often the one that is looked for. */
static void thin_events(struct timeline *timeline, size_t limit)
{
	size_t classes = timeline->classes.count;
	AUTO_FREE uint64_t *counts = NEW_ARRAY(uint64_t, classes);
	AUTO_FREE uint64_t *sorted = NEW_ARRAY(uint64_t, classes);
	AUTO_FREE uint64_t *credits = NEW_ARRAY(uint64_t, classes);
	size_t whole = 0;

	vector_each(event, &timeline->events)
		sorted[event->class] = ++counts[event->class];
	qsort(sorted, classes, sizeof(*sorted), compare_leading_u64);
	while (whole + 1 < classes && sorted[whole] <= limit / (classes - whole))
		limit -= sorted[whole++];
	size_t share = MAX(limit / (classes - whole), 1);

	vector_each(event, &timeline->events) {
		if (credits[event->class] >= share)
			event->at.thread = DROPPED;
		else
			credits[event->class] += MAX(counts[event->class], share);
		credits[event->class] -= share;
	}
	close_up(ROWS_OF(&timeline->events));
}

static void reduce_samples(struct timeline *timeline, timeline_sample_vector *samples, size_t limit)
{
	static const struct pooling pooling = { sample_kind, sample_weight, absorb_sample, false };
	size_t all = samples->count;

	if (all > limit)
		pool_rows(ROWS_OF(samples), &pooling, 2 * timeline->measures.count, limit);
	say(timeline, samples->count, all,
	    "samples are kept, and stand for the rest: each thread's total is exact, and each "
	    "stack's an estimate");
}

void timeline_reduce(struct timeline *timeline, size_t limit)
{
	static const struct pooling wait_pooling = { wait_kind, wait_weight, absorb_wait, true };
	size_t waits = timeline->waits.count;
	size_t runs = timeline->runs.count;
	size_t slices = timeline->slices.count;
	size_t events = timeline->events.count;

	reduce_samples(timeline, &timeline->samples, limit);
	reduce_samples(timeline, &timeline->sums, limit);
	if (waits > limit)
		pool_rows(ROWS_OF(&timeline->waits), &wait_pooling, REASON_COUNT, limit);
	if (runs > limit)
		keep_longest(ROWS_OF(&timeline->runs), limit);
	if (slices > limit)
		keep_longest(ROWS_OF(&timeline->slices), limit);
	if (events > limit)
		thin_events(timeline, limit);
	timeline->lacks_waits |= timeline->waits.count < waits;
	timeline->lacks_slices = timeline->slices.count < slices;
	say(timeline, timeline->waits.count, waits,
	    "waits are kept: every long one, and short ones that stand for the rest");
	say(timeline, timeline->runs.count, runs, "stretches on a CPU are drawn: the longest");
	say(timeline, timeline->slices.count, slices,
	    "spans and calls are kept: the longest; the time of the rest counts as their caller's "
	    "own, if they have one");
	say(timeline, timeline->events.count, events,
	    "events are kept: all of each rare kind, and an even share of the others");
	struct pruning pruning = timeline_prune(timeline, limit);

	say(timeline, pruning.kept, pruning.used,
	    "stack frames are kept; the lightest stacks end in " PRUNED_FRAME_NAME);
}
