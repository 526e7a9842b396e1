#include "capture/counters/thread_listing.h"

#include "base/map.h"
#include "base/parse.h"
#include "linux/procfs.h"

void thread_listing_init(struct thread_listing *listing, const struct target *target)
{
	*listing = (struct thread_listing){ .target = target };
	target_list_processes(target, &listing->pids);
}

void thread_listing_deinit(struct thread_listing *listing)
{
	vector_deinit(&listing->pids);
	vector_deinit(&listing->refused_pids);
	vector_deinit(&listing->racing_tids);
}

void thread_listing_threads(const struct thread_listing *listing, listed_threads *threads)
{
	const struct target *target = listing->target;
	CLEANUP(free_pointer_at) id_vector tids = { 0 };
	struct task_status status;

	vector_each(pid, &listing->pids) {
		tids.count = 0;
		procfs_list_threads((int32_t)*pid, &tids);
		vector_each(tid, &tids)
			vector_push(threads, { *tid, *pid, id_list_contains(&target->pids, *pid) });
	}
	vector_each(tid, &target->tids) {
		if (procfs_status((int32_t)*tid, &status) &&
		    !id_list_contains(&listing->pids, (uint32_t)status.pid))
			vector_push(threads, { *tid, (uint32_t)status.pid, true });
	}
}

void thread_listing_find_new_threads(struct thread_listing *listing, const listed_threads *opened)
{
	CLEANUP(free_pointer_at) listed_threads threads = { 0 };
	CLEANUP(map_deinit) struct map has_counters = { 0 };
	CLEANUP(thread_listing_deinit) struct thread_listing fresh;

	thread_listing_init(&fresh, listing->target);
	thread_listing_threads(&fresh, &threads);
	vector_each(thread, opened)
		map_put(&has_counters, thread->tid, thread);
	vector_each(thread, &threads) {
		if (!map_get(&has_counters, thread->tid))
			vector_push(&listing->racing_tids, thread->tid);
	}
}

bool thread_listing_update(struct thread_listing *listing)
{
	CLEANUP(free_pointer_at) id_vector earlier = listing->pids;
	bool found = false;
	uint32_t parent;

	listing->pids = (id_vector){ 0 };
	target_list_processes(listing->target, &listing->pids);
	vector_each(pid, &listing->pids) {
		if (!id_list_contains(&earlier, *pid) && procfs_state((int32_t)*pid, &parent))
			found |= listing->target->no_inherit ||
				 !id_list_contains(&listing->pids, parent) ||
				 id_list_contains(&listing->refused_pids, parent);
	}
	vector_each(tid, &listing->racing_tids)
		found |= procfs_task_goes_on((int32_t)*tid);
	listing->racing_tids.count = 0;
	return found;
}
