/*
 * A pool's spare thread and a stuck thread both wait all the time. What tells them apart is the
 * call: one that asks for work, against one that needs a mutex, a disk or a reply.
 */
#include "analysis/idle_threads.h"

#define IDLE_PERCENT 99

struct balance {
	uint64_t thread;
	/* The key ends here. */
	uint64_t idle;
	uint64_t all;
};

static bool has_any(const char *name, const char *const *parts)
{
	while (*parts && !strstr(name, *parts))
		parts++;
	return *parts;
}

/* Runtimes build these on the same calls as their waits for work. */
static bool is_held_up(const char *name)
{
	static const char *const parts[] = {
		"ObjectMonitor::enter",
		"locks.Reentrant",
		"locks.StampedLock",
		"JVM_Sleep",
		"take_gil",
		NULL,
	};

	return has_any(name, parts);
}

static bool asks_for_work(const char *name)
{
	static const char *const parts[] = {
		/* The C library's */
		"pthread_cond_wait",
		"pthread_cond_timedwait",
		"pthread_cond_clockwait",
		/* Those of Go, Rust and Java that use futexes themselves */
		"runtime.notesleep",
		"runtime.notetsleep",
		"Condvar::wait",
		"thread::park",
		"Unsafe_Park",
		/* HotSpot's own threads, and its launcher */
		"GangWorker::loop",
		"WorkerThread::run",
		"ConcurrentGCThread::run",
		"signal_thread_entry",
		"ContinueInNewThread",
		/* The kernel's */
		"ep_poll",
		"do_epoll_wait",
		"do_sys_poll",
		"do_select",
		"sys_accept",
		"sys_pause",
		"sigsuspend",
		"sigtimedwait",
		"mq_timedreceive",
		"do_msgrcv",
		"io_wq_worker",
		NULL,
	};

	return has_any(name, parts);
}

/* Python's conditions, queues and pools */
static bool script_asks_for_work(const struct frame_cache *cache, const struct frame *frame)
{
	return frame_is_meant(cache, frame, "wait (threading.py)") ||
	       frame_is_meant(cache, frame, "_worker (thread.py)");
}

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
	bool asks = false;

	vector_each(frame, frames) {
		if (is_held_up(frame_text(cache, frame->name)))
			return false;
		asks = asks || asks_for_work(frame_text(cache, frame->name)) ||
		       script_asks_for_work(cache, frame);
	}
	return asks;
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
