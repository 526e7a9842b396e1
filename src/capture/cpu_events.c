/*
 * A CPU that the target may not use gets no sampling event and thus no timer, so that a polling
 * core beside it is left alone. It does get a tracking event, which costs it nothing: a task may
 * map code the moment that it arrives.
 *
 * Rejected: keeping the timers to the target's cgroup. That spares idle CPUs, but starts and
 * cancels a timer each time that the target gets or leaves a CPU, as a task's own clock does. In a
 * virtual machine that added 6 microseconds to each switch, where the tracking event alone adds
 * under 1.
 */
#include "capture/cpu_events.h"

#include <errno.h>

#include "base/parse.h"

static struct perf_scope scope_of(int cgroup)
{
	return (struct perf_scope){ cgroup >= 0 ? cgroup : ANY_TASK, cgroup >= 0 };
}

static bool needs_samplers(const struct event_set *set, uint32_t cpu)
{
	const id_vector *wanted = &set->target->cpus;

	return set->is_started && !set->only_tracks &&
	       (!wanted->count || id_list_contains(wanted, cpu)) &&
	       (!set->marked || target_may_use_cpu(set->marked, cpu));
}

static struct perf_event_attr enabled(struct perf_event_attr attributes)
{
	attributes.disabled = 0;
	return attributes;
}

static int open_samplers(struct event_set *set, struct cpu_slot *slot,
			 const struct sampled_event **failed_event)
{
	vector_each(event, &set->events) {
		int failure = event->is_per_cpu ? event_set_add_sampler(set, slot, event,
									enabled(event->attributes),
									scope_of(set->cgroup),
									&slot->own.samplers)
						: 0;

		*failed_event = event;
		if (failure)
			return failure;
	}
	slot->is_sampled = true;
	return 0;
}

static int open_sideband_events(struct event_set *set, struct cpu_slot *slot)
{
	struct event_fds *own = &slot->own;
	int failure = 0;

	if (set->tracks_by_cpu && !own->trackers.count)
		failure = event_set_add(slot, enabled(set->tracker), scope_of(set->tracked_cgroup),
					&own->trackers);
	/* On every CPU: a wait that begins on a wanted one may end on any. */
	if (!failure && set->is_started && set->reports_switches &&
	    target_is_cpu_wide(set->target) && !own->switch_events.count)
		failure = event_set_add(slot, enabled(switch_event_attributes()),
					scope_of(set->cgroup), &own->switch_events);
	return failure;
}

static void close_samplers(struct event_set *set, struct cpu_slot *slot)
{
	event_set_close(set, &slot->own, &slot->own.samplers);
	slot->is_sampled = false;
}

struct error *cpu_events_update(struct event_set *set, struct cpu_slot *slot)
{
	uint64_t generation = cpu_generation(&set->generations, slot->cpu);
	const struct sampled_event *failed_event = set->events.items;
	bool is_needed = needs_samplers(set, slot->cpu);

	if (generation != slot->generation) {
		event_set_close(set, &slot->own, &slot->own.trackers);
		event_set_close(set, &slot->own, &slot->own.switch_events);
	}
	if (generation != slot->generation || !is_needed)
		close_samplers(set, slot);
	slot->generation = generation;
	int failure = generation ? open_sideband_events(set, slot) : 0;

	if (generation && !failure && is_needed && !slot->is_sampled)
		failure = open_samplers(set, slot, &failed_event);
	if (failure)
		close_samplers(set, slot);
	/* That is a CPU on its way up or down. The next update tries again. */
	return failure && failure != ENODEV
		       ? explain_open_failure(failure, &failed_event->choice, scope_of(set->cgroup))
		       : NULL;
}

struct error *cpu_events_retrack(struct event_set *set)
{
	vector_each(slot, &set->cpus) {
		struct event_fds earlier = { .trackers = slot->own.trackers };

		slot->own.trackers = (fd_vector){ 0 };
		struct error *error = cpu_events_update(set, slot);

		event_set_close(set, &earlier, &earlier.trackers);
		TRY(error);
	}
	return NULL;
}
