/*
 * An event that children inherit must be bound to a CPU, so a running process needs one for each
 * thread and CPU. These outlive a CPU's going offline, and can be opened while it is. Tracking
 * events are separate from sampling events because a thread's code may be mapped by a sibling that
 * is not sampled, or on a CPU that is not.
 */
#include "capture/task_events.h"

#include <errno.h>

#include "base/parse.h"
#include "linux/procfs.h"

/* Threads may be created faster than they can be listed. */
#define LISTING_LIMIT 32

enum thread_selection {
	THREAD_SIBLING, /* of a sampled thread, and only tracked */
	THREAD_ALONE,
	THREAD_IN_PROCESS,
};

static struct perf_event_attr inherited(const struct event_set *set,
					struct perf_event_attr attributes,
					enum thread_selection selection)
{
	attributes.inherit =
		!set->target->no_inherit || (selection != THREAD_ALONE && !set->lacks_new_threads);
	attributes.inherit_thread = attributes.inherit && set->target->no_inherit;
	attributes.enable_on_exec = set->starts_at_exec && !set->is_started;
	attributes.disabled = !set->is_started;
	return attributes;
}

static int open_samplers(struct event_set *set, const struct cpu_slot *slot, uint32_t tid,
			 enum thread_selection selection, const struct sampled_event **failed_event)
{
	const id_vector *cpus = &set->target->cpus;
	struct perf_scope scope = { .task = (int)tid };
	int failure = 0;

	/* On every CPU: a wait that begins on a wanted one may end on any. */
	if (set->reports_switches || set->times_switches)
		failure = event_set_add(slot, inherited(set, switch_event_attributes(), selection),
					scope, &set->of_tasks.switch_events);
	if (set->only_tracks || (cpus->count && !id_list_contains(cpus, slot->cpu)))
		return failure;
	vector_each(event, &set->events) {
		if (failure || event->is_per_cpu)
			continue;
		*failed_event = event;
		failure = event_set_add_sampler(set, slot, event,
						inherited(set, event->attributes, selection), scope,
						&set->of_tasks.samplers);
	}
	return failure;
}

static int open_on_thread(struct event_set *set, uint32_t tid, enum thread_selection selection,
			  const struct sampled_event **failed_event)
{
	struct perf_event_attr tracker = inherited(set, set->tracker, THREAD_IN_PROCESS);
	int failure = 0;

	/* The held command's mappings are Sonde's own, until its exec. */
	tracker.disabled = tracker.enable_on_exec = (int)tid == set->child && !set->is_started;
	*failed_event = set->events.items;
	for (size_t i = 0; !failure && selection != THREAD_SIBLING && i < set->cpus.count; i++)
		failure = open_samplers(set, &set->cpus.items[i], tid, selection, failed_event);
	for (size_t i = 0; !failure && i < set->cpus.count; i++)
		failure = event_set_add(&set->cpus.items[i], tracker,
					(struct perf_scope){ .task = (int)tid },
					&set->of_tasks.trackers);
	return failure;
}

struct error *task_events_open_on_child(struct event_set *set)
{
	const struct sampled_event *failed_event;
	int failure = open_on_thread(set, (uint32_t)set->child, THREAD_IN_PROCESS, &failed_event);

	return failure ? explain_open_failure(failure, &failed_event->choice,
					      (struct perf_scope){ .task = set->child })
		       : NULL;
}

struct attachment {
	struct event_set *set;
	const struct target *target;
	id_vector whole;       /* the processes whose threads are all sampled */
	struct map has_events; /* by thread id */
	id_vector *covered;
	bool found_new;
};

static void attachment_deinit(struct attachment *attachment)
{
	vector_deinit(&attachment->whole);
	map_deinit(&attachment->has_events);
}

/*
 * A thread that has a PERF_RECORD_FORK has inherited its events. Opening more would count it twice.
 */
static void find_inheriting_threads(struct attachment *attachment)
{
	struct perf_event_header header;
	struct cursor body;

	vector_each(slot, &attachment->set->cpus) {
		struct perf_ring *ring = &slot->ring;

		perf_ring_refresh(ring);
		for (uint64_t at = ring->position; perf_ring_peek(ring, at, &header, &body);
		     at += header.size) {
			uint32_t pid = cursor_u32(&body);
			uint32_t parent = cursor_u32(&body);

			if (header.type == PERF_RECORD_FORK &&
			    (pid == parent || !attachment->set->target->no_inherit))
				map_put(&attachment->has_events, cursor_u32(&body), attachment);
		}
	}
}

static enum thread_selection selection_of(const struct attachment *attachment, uint32_t pid,
					  uint32_t tid)
{
	if (id_list_contains(&attachment->whole, pid))
		return THREAD_IN_PROCESS;
	return id_list_contains(&attachment->target->tids, tid) ? THREAD_ALONE : THREAD_SIBLING;
}

static struct error *open_on_process(struct attachment *attachment, uint32_t pid)
{
	CLEANUP(free_pointer_at) id_vector tids = { 0 };
	const struct sampled_event *failed_event;

	procfs_list_threads((int32_t)pid, &tids);
	find_inheriting_threads(attachment);
	vector_each(tid, &tids) {
		enum thread_selection selection = selection_of(attachment, pid, *tid);

		if (map_get(&attachment->has_events, *tid))
			continue;
		map_put(&attachment->has_events, *tid, attachment);
		int failure = open_on_thread(attachment->set, *tid, selection, &failed_event);

		if ((failure == EACCES || failure == EPERM) && selection == THREAD_IN_PROCESS &&
		    !id_list_contains(&attachment->target->pids, pid)) {
			attachment->set->refused_count += *tid == pid;
			continue;
		}
		/* A thread that has exited meanwhile is no failure. */
		if (failure && failure != ESRCH)
			return explain_open_failure(failure, &failed_event->choice,
						    (struct perf_scope){ .task = (int)*tid });
		attachment->found_new = true;
		vector_push(attachment->covered, pid);
	}
	return NULL;
}

struct error *task_events_open(struct event_set *set, const struct target *target,
			       id_vector *covered)
{
	CLEANUP(attachment_deinit)
	struct attachment attachment = { set, target, .covered = covered, .found_new = true };

	for (int listing = 0; attachment.found_new && listing < LISTING_LIMIT; listing++) {
		CLEANUP(free_pointer_at) id_vector pids = { 0 };

		attachment.found_new = false;
		attachment.whole.count = 0;
		target_list_processes(target, &attachment.whole);
		vector_each(pid, &attachment.whole)
			vector_push(&pids, *pid);
		target_add_owners_of_threads(target, &pids);
		vector_each(pid, &pids)
			TRY(open_on_process(&attachment, *pid));
	}
	id_list_sort_distinct(covered);
	set->may_miss_threads |= attachment.found_new;
	return NULL;
}
