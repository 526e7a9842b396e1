#include "model/open_waits.h"

void open_waits_deinit(struct open_waits *open)
{
	map_each(entry, &open->by_tid)
		free(entry->value);
	map_deinit(&open->by_tid);
}

void open_waits_add(struct open_waits *open, const struct profile *profile, const struct wait *wait,
		    struct sample_sink sink)
{
	uint64_t key = (uint32_t)profile->threads.items[wait->thread].tid;
	const struct wait *held = map_get(&open->by_tid, key);

	/* The thread's previous wait may come late, by another path. */
	if (held && held->start <= wait->start)
		free(map_remove(&open->by_tid, key));
	if (!wait->is_open) {
		sink.accept_wait(sink.context, wait);
	} else if (!map_get(&open->by_tid, key)) {
		struct wait *copy = NEW(struct wait);

		*copy = *wait;
		map_put(&open->by_tid, key, copy);
	}
}

void open_waits_close(struct open_waits *open, const struct profile *profile, bool was_cut_short,
		      struct sample_sink sink)
{
	map_each(entry, &open->by_tid) {
		struct wait *wait = entry->value;
		uint64_t rest = profile->end_time - MIN(wait_end(wait), profile->end_time);

		/* Its end was lost, and its thread's totals have the time. */
		if (rest && !was_cut_short)
			continue;
		*(wait->length.runnable ? &wait->length.runnable : &wait->length.blocked) += rest;
		wait->weight = wait->length;
		sink.accept_wait(sink.context, wait);
	}
	open_waits_deinit(open);
}
