#include "analysis/off_cpu/wait_ranking.h"

#include "analysis/caller.h"

static int compare_waits(const void *left, const void *right)
{
	const struct wait *a = left;
	const struct wait *b = right;
	int order = COMPARE(wait_time_sum(b->length), wait_time_sum(a->length));

	return order ? order : COMPARE(a->thread, b->thread);
}

void wait_ranking_longest(const struct wall_time *wall_time, ranked_waits *waits)
{
	vector_each(row, &wall_time->rows) {
		vector_each(wait, &row->longest)
			vector_push(waits, *wait);
	}
	vector_sort(waits, compare_waits);
	waits->count = MIN(waits->count, LONGEST_WAITS_KEPT);
}

static int compare_pairs(const void *left, const void *right)
{
	const struct wakeup_pair *a = left;
	const struct wakeup_pair *b = right;

	return a->blocked != b->blocked ? COMPARE(b->blocked, a->blocked)
					: memcmp(a, b, offsetof(struct wakeup_pair, waker));
}

/* Threads of one name go together: a server may have thousands. */
static void add_pair(struct frame_cache *cache, const struct wall_time_row *row,
		     wakeup_pairs *pairs)
{
	struct wakeup_pair key = {
		.waker_name = frame_cache_thread_name(cache, row->waker),
		.waker_function = row->waker_stack ? caller_of_stack(cache, row->waker_stack)
						   : frame_cache_intern(cache, "-"),
		.woken_name = frame_cache_thread_name(cache, row->thread),
		.reason = frame_cache_intern(cache, activity_name(row->activity)),
		.woken_function = caller_of_stack(cache, row->stack),
		.waker = row->waker,
		.woken = row->thread,
	};
	uint32_t id = intern_table_add(pairs, &key, offsetof(struct wakeup_pair, waker));
	struct wakeup_pair *pair = &pairs->items[id];

	pair->blocked += row->waiting.blocked;
	pair->count += row->count;
	pair->waker = pair->waker == key.waker ? key.waker : 0;
	pair->woken = pair->woken == key.woken ? key.woken : 0;
}

void wait_ranking_wakeups(const struct wall_time *wall_time, struct frame_cache *cache,
			  wakeup_pairs *pairs)
{
	vector_each(row, &wall_time->rows) {
		if (row->waker)
			add_pair(cache, row, pairs);
	}
	vector_sort(pairs, compare_pairs);
}
