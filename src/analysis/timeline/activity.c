/* Copies samples and waits with the weights that a timesheet gives them, so that all views agree.
 */
#include "analysis/caller.h"
#include "analysis/idle_threads.h"
#include "analysis/timeline/copying.h"
#include "analysis/wall_time_stacks.h"
#include "base/text.h"
#include "model/not_sampled.h"

static uint32_t measure_of_event(struct copying *copying, uint16_t index)
{
	const struct profile *profile = copying->profile;
	const struct event *event = &profile->events.items[index];
	const char *name = profile_text(profile, event->name);
	const char *unit = profile_event_unit(profile, event);

	return timeline_intern_measure(
		copying->timeline,
		(struct measure){ timeline_intern(copying->timeline, name), MEASURE_EVENT,
				  timeline_intern(copying->timeline, unit),
				  profile_event_is_clock(profile, event) &&
					  !profile_metadata(profile, METADATA_UNEVEN) });
}

static void copy_samples(struct copying *copying, bool has_waits)
{
	const struct profile *profile = copying->profile;
	struct timeline *timeline = copying->timeline;
	AUTO_FREE uint32_t *measures = NEW_ARRAY(uint32_t, profile->events.count); /* plus 1 */

	vector_each(sample, &copying->loaded_input->samples) {
		if (!filter_accepts_sample(copying->choices.filter, profile, sample)) {
			if (filter_cannot_place(copying->choices.filter, profile, sample))
				copying->coverage.unplaced += sample->count;
			continue;
		}
		if (!copying_wants_task(copying, sample->thread, sample->cpu))
			continue;
		struct copied_stack stack =
			copying_stack(copying, sample->thread, sample->stack, sample->cut);

		if (!stack.passes_filter)
			continue;
		if (!measures[sample->event])
			measures[sample->event] = measure_of_event(copying, sample->event) + 1;
		struct timeline_sample copy = {
			copying_moment(copying, sample->time, sample->thread,
				       sample->time ? sample->cpu : CPU_UNKNOWN),
			stack.copy,
			measures[sample->event] - 1,
			sample->count,
			sample->period,
			has_waits ? wall_time_weigh_sample(&copying->wall_time, sample) : 0,
			sample_is_not_sampled(profile, sample),
			label_copier_copy(&copying->labels, sample->labels),
		};

		coverage_add(&copying->coverage, profile, sample);
		vector_push(sample->time ? &timeline->samples : &timeline->sums, copy);
	}
}

static uint32_t add_reason(struct timeline *timeline, uint32_t stack, enum wait_reason reason)
{
	AUTO_FREE char *label = string_format("[%s]", wait_reason_name(reason));

	return timeline_add_label(timeline, stack, label);
}

static uint32_t add_queue(struct timeline *timeline, uint32_t stack, enum wait_reason reason)
{
	return reason == REASON_PREEMPTED ? stack
					  : timeline_add_label(timeline, stack, RUN_QUEUE_NAME);
}

static uint32_t no_stack(struct copying *copying, thread_id thread)
{
	return timeline_add_label(copying->timeline, copying_thread(copying, thread)->root,
				  NO_STACK_NAME);
}

/* On its head, as in analysis/wall_time_stacks.c. */
static uint32_t add_waker(struct timeline *timeline, const struct timeline_wait *wait)
{
	uint32_t stack = timeline_add_label(timeline, wait->stack, WAKER_DIVIDER);

	for (uint32_t id = wait->waker_stack; id; id = timeline->stacks.items[id].caller) {
		if (timeline_function_of(timeline, id)->kind != THREAD_ROOT)
			stack = timeline_intern_stack(timeline, stack,
						      timeline->stacks.items[id].frame);
	}
	return timeline_add_label(
		timeline, stack,
		timeline_text(timeline, timeline->threads.items[wait->waker].name));
}

/* Returns whether one of its stacks passes the filter. */
static bool copy_stacks_of_wait(struct copying *copying, const struct wait *wait,
				struct timeline_wait *copy)
{
	struct timeline *timeline = copying->timeline;
	struct copied_stack own =
		copying_stack(copying, wait->thread, wait->stack, wait->stack && wait->cut);

	copy->stack = add_reason(timeline, wait->stack ? own.copy : no_stack(copying, wait->thread),
				 wait->reason);
	copy->queue_stack = add_queue(timeline, copy->stack, wait->reason);
	copy->waker =
		wait->waker ? copying_thread(copying, wait->waker)->id_plus_one - 1 : NO_THREAD;
	if (wait->waker && wait->waker_stack) {
		struct copied_stack waker =
			copying_stack(copying, wait->waker, wait->waker_stack, wait->waker_cut);

		copy->waker_stack = waker.copy;
		own.passes_filter |= waker.passes_filter;
	}
	if (wait->waker && copying->choices.waits.shows_wakers)
		copy->stack = add_waker(timeline, copy);
	return own.passes_filter;
}

static void copy_wait(struct copying *copying, const struct wait *wait)
{
	struct timeline_wait copy = { .weight = wall_time_weigh_wait(&copying->wall_time, wait),
				      .length = wait->length,
				      .reason = wait->reason,
				      .is_open = wait->is_open || wait_end(wait) > copying->until };
	uint64_t start = wait->start;
	uint64_t woken_at = wait->start + wait->length.blocked;

	if (!wait_time_sum(copy.weight) || !copying_wants_task(copying, wait->thread, wait->cpu) ||
	    !copy_stacks_of_wait(copying, wait, &copy))
		return;
	copying_clip(copying, &start, &copy.length.blocked);
	copying_clip(copying, &woken_at, &copy.length.runnable);
	copy.at = copying_moment(copying, start, wait->thread, wait->cpu);
	copy.labels = label_copier_copy(&copying->labels, wait->labels);
	coverage_add_wait(&copying->coverage, wait);
	vector_push(&copying->timeline->waits, copy);
}

/* The time of lost waits, and the running time that no sample stands for. */
static void copy_totals(struct copying *copying, const struct thread_totals *totals)
{
	struct timeline *timeline = copying->timeline;
	struct thread_totals kept = wall_time_weigh_totals(&copying->wall_time, totals);

	if (!copying_wants_task(copying, totals->thread, totals->cpu) ||
	    !(kept.running + wait_time_sum(kept.unrecorded)) ||
	    !copying_stack(copying, totals->thread, 0, false).passes_filter)
		return;
	struct moment at = copying_moment(copying, 0, totals->thread, CPU_UNKNOWN);
	uint32_t stack = no_stack(copying, totals->thread);
	uint32_t running =
		on_cpu_time_lacks_samples(&copying->wall_time.on_cpu_time, totals->thread)
			? timeline_add_label(timeline,
					     copying_thread(copying, totals->thread)->root,
					     NOT_SAMPLED_NAME)
			: stack;
	uint32_t unknown = add_reason(timeline, stack, REASON_UNKNOWN);
	uint32_t off_cpu = copying_measure(copying, MEASURE_OFF_CPU);
	const struct timeline_sample sums[] = {
		{ at, running, copying_measure(copying, MEASURE_WALL), 0, kept.running,
		  .wall = kept.running },
		{ at, unknown, off_cpu, 0, kept.unrecorded.blocked,
		  .wall = kept.unrecorded.blocked },
		{ at, add_queue(timeline, unknown, REASON_UNKNOWN), off_cpu, 0,
		  kept.unrecorded.runnable, .wall = kept.unrecorded.runnable },
	};

	for (size_t i = 0; i < COUNT_OF(sums); i++) {
		if (sums[i].wall)
			vector_push(&timeline->sums, sums[i]);
	}
}

static void copy_waits(struct copying *copying)
{
	const struct loaded_input *loaded_input = copying->loaded_input;
	const struct filter *filter = copying->choices.filter;

	/* A trace alone has no stacks for the time between its waits. */
	if (loaded_input->samples.count || !loaded_input->schedule.switches)
		copying_measure(copying, MEASURE_WALL);
	copying_measure(copying, MEASURE_OFF_CPU);
	vector_each(wait, &loaded_input->waits)
		copy_wait(copying, wait);
	copying->timeline->lacks_waits |=
		copying->choices.waits.least_length || copying->choices.waits.reasons ||
		copying->choices.waits.states || filter->cpus.count || filter->libraries.count ||
		filter->symbols.count || copying->coverage.sampled_waits ||
		copying->profile->losses[LOSS_WAITS] || loaded_input->schedule.gaps;
	vector_each(totals, &loaded_input->totals)
		copy_totals(copying, totals);
	vector_each(run, &loaded_input->runs) {
		struct cpu_run kept = *run;

		if (copying_wants_task(copying, run->thread, run->cpu) &&
		    copying_clip(copying, &kept.start, &kept.length))
			vector_push(&copying->timeline->runs,
				    { copying_moment(copying, kept.start, run->thread, run->cpu),
				      kept.length });
	}
}

void copy_activity(struct copying *copying)
{
	struct profile *profile = copying->loaded_input->profile;
	struct wall_time_options choices = copying->choices.waits;
	CLEANUP(stack_counts_deinit) struct stack_counts stack_counts;
	bool has_waits = profile_metadata(profile, METADATA_WAITS);

	choices.view = VIEW_WALL;
	stack_counts_init(&stack_counts, profile, copying->choices.filter);
	wall_time_init(&copying->wall_time, choices, profile, &stack_counts);
	if (has_waits)
		loaded_input_replay(copying->loaded_input, wall_time_sink(&copying->wall_time));
	on_cpu_time_settle(&copying->wall_time.on_cpu_time);
	if (has_waits && choices.hides_idle)
		idle_threads_find(&copying->wall_time, &copying->stacks.cache,
				  &copying->idle_threads);
	copy_samples(copying, has_waits);
	if (has_waits)
		copy_waits(copying);
	wall_time_deinit(&copying->wall_time);
}
