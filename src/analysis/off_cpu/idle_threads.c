/*
 * A pool's spare thread and a stuck thread both wait all the time. What tells them apart is the
 * call: one that asks for work, against one that needs a mutex, a disk or a reply. The frames'
 * roles say which it is.
 */
#include "analysis/off_cpu/idle_threads.h"

#define IDLE_PERCENT 99

struct balance {
	uint64_t thread;
	/* The key ends here. */
	uint64_t idle;
	uint64_t all;
};

static bool is_idle_wait(struct frame_cache *cache, const struct wall_time_row *row,
			 frame_vector *frames)
{
	if (!row->unfiltered)
		return false;

	frames_of_stack(cache, row->stack, frames);
	if (row->state == 'I' || row->activity - 1 == REASON_POLL ||
	    (row->state == 'S' &&
	     cache->profile->modules.items[vector_last(frames).module].kind == MODULE_KERNEL))
		return true;
	bool awaits_work = false;

	vector_each(frame, frames) {
		if (frame->role.awaits == AWAITS_RESOURCE)
			return false;
		awaits_work |= frame->role.awaits == AWAITS_WORK;
	}
	return awaits_work;
}

void idle_threads_find(const struct wall_time *wall_time, struct frame_cache *cache,
		       struct map *threads)
{
	CLEANUP(free_pointer_at) frame_vector frames = { 0 };
	INTERN_TABLE(struct balance) balances = { 0 };

	vector_each(row, &wall_time->rows) {
		struct balance key = { .thread = thread_key(wall_time->profile, row->thread) };
		uint32_t id = intern_table_add(&balances, &key, sizeof(key.thread));

		balances.items[id].all += row->unfiltered;
		balances.items[id].idle += is_idle_wait(cache, row, &frames) ? row->unfiltered : 0;
	}
	vector_each(clock, &wall_time->on_cpu_time.clocks) {
		struct balance key = { .thread = clock->thread };
		uint32_t id = intern_table_add(&balances, &key, sizeof(key.thread));

		balances.items[id].all +=
			clock->own.measured ? clock->own.measured : clock->own.sampled;
	}
	vector_each(balance, &balances) {
		if (percent(balance->idle, balance->all) >= IDLE_PERCENT)
			map_put(threads, balance->thread, threads);
	}
	intern_table_deinit(&balances);
}
