/*
 * Copies an input's samples, waits and runs into the timeline. Their weights come from
 * analysis/off_cpu/wall_time.h, so that all views agree.
 */
#include "analysis/caller.h"
#include "analysis/off_cpu/idle_threads.h"
#include "analysis/off_cpu/wall_time_stacks.h"
#include "analysis/timeline/builder_state.h"
#include "base/text.h"
#include "model/not_sampled.h"

static uint32_t measure_of_event(struct timeline_builder *builder, uint16_t index)
{
	const struct profile *profile = builder->profile;
	const struct event *event = &profile->events.items[index];
	const char *name = profile_text(profile, event->name);
	const char *unit = profile_event_unit(profile, event);

	return timeline_intern_measure(
		builder->timeline,
		(struct measure){ timeline_intern(builder->timeline, name), MEASURE_EVENT,
				  timeline_intern(builder->timeline, unit),
				  profile_event_is_clock(profile, event) &&
					  !profile_metadata(profile, METADATA_UNEVEN),
				  profile->has_only_sums ? event->period : 0 });
}

static void copy_samples(struct timeline_builder *builder, bool has_waits)
{
	const struct profile *profile = builder->profile;
	struct timeline *timeline = builder->timeline;
	AUTO_FREE uint32_t *measures = NEW_ARRAY(uint32_t, profile->events.count); /* plus 1 */

	vector_each(sample, &builder->loaded_input->samples) {
		if (!filter_accepts_sample(builder->options.filter, profile, sample)) {
			if (filter_cannot_place(builder->options.filter, profile, sample))
				builder->coverage.unplaced += sample->count;
			continue;
		}
		if (!builder_wants_task(builder, sample->thread, sample->cpu))
			continue;
		struct copied_stack stack =
			builder_stack(builder, sample->thread, sample->stack, sample->cut);

		if (!stack.passes_filter)
			continue;
		if (!measures[sample->event])
			measures[sample->event] = measure_of_event(builder, sample->event) + 1;
		struct timeline_sample copy = {
			builder_row_header(builder, sample->time, sample->thread,
					   sample->time ? sample->cpu : CPU_UNKNOWN),
			stack.copy,
			measures[sample->event] - 1,
			sample->count,
			sample->period,
			has_waits ? wall_time_weigh_sample(&builder->wall_time, sample) : 0,
			sample_is_not_sampled(profile, sample),
			label_copier_copy(&builder->labels, sample->labels),
		};

		coverage_add(&builder->coverage, profile, sample);
		vector_push(sample->time ? &timeline->samples : &timeline->sums, copy);
	}
}

static uint32_t add_reason(struct timeline *timeline, uint32_t stack, enum wait_reason reason)
{
	AUTO_FREE char *name = string_format("[%s]", wait_reason_name(reason));

	return timeline_add_pseudo_frame(timeline, stack, name);
}

static uint32_t add_queue(struct timeline *timeline, uint32_t stack, enum wait_reason reason)
{
	return reason == REASON_PREEMPTED
		       ? stack
		       : timeline_add_pseudo_frame(timeline, stack, RUN_QUEUE_NAME);
}

static uint32_t no_stack(struct timeline_builder *builder, thread_id thread)
{
	return timeline_add_pseudo_frame(builder->timeline, builder_thread(builder, thread)->root,
					 NO_STACK_NAME);
}

/* Appends the waker's stack in reverse, as analysis/off_cpu/wall_time_stacks.c does. */
static uint32_t add_waker(struct timeline *timeline, const struct timeline_wait *wait)
{
	uint32_t stack = timeline_add_pseudo_frame(timeline, wait->stack, WAKER_DIVIDER);

	for (uint32_t id = wait->waker_stack; id; id = timeline->stacks.items[id].caller) {
		if (timeline_function_of(timeline, id)->kind != THREAD_ROOT)
			stack = timeline_intern_stack(timeline, stack,
						      timeline->stacks.items[id].frame);
	}
	return timeline_add_pseudo_frame(
		timeline, stack,
		timeline_text(timeline, timeline->threads.items[wait->waker].name));
}

/* Returns whether the wait's stack or its waker's passes the filter. */
static bool copy_stacks_of_wait(struct timeline_builder *builder, const struct wait *wait,
				struct timeline_wait *copy)
{
	struct timeline *timeline = builder->timeline;
	struct copied_stack own =
		builder_stack(builder, wait->thread, wait->stack, wait->stack && wait->cut);

	copy->stack = add_reason(timeline, wait->stack ? own.copy : no_stack(builder, wait->thread),
				 wait->reason);
	copy->queue_stack = add_queue(timeline, copy->stack, wait->reason);
	copy->waker =
		wait->waker ? builder_thread(builder, wait->waker)->id_plus_one - 1 : NO_THREAD;
	if (wait->waker && wait->waker_stack) {
		struct copied_stack waker =
			builder_stack(builder, wait->waker, wait->waker_stack, wait->waker_cut);

		copy->waker_stack = waker.copy;
		own.passes_filter |= waker.passes_filter;
	}
	if (wait->waker && builder->options.waits.shows_wakers)
		copy->stack = add_waker(timeline, copy);
	return own.passes_filter;
}

static void copy_wait(struct timeline_builder *builder, const struct wait *wait)
{
	struct timeline_wait copy = { .weight = wall_time_weigh_wait(&builder->wall_time, wait),
				      .length = wait->length,
				      .reason = wait->reason,
				      .is_open = wait->is_open || wait_end(wait) > builder->until };
	uint64_t start = wait->start;
	uint64_t woken_at = wait->start + wait->length.blocked;

	if (!wait_time_sum(copy.weight) || !builder_wants_task(builder, wait->thread, wait->cpu) ||
	    !copy_stacks_of_wait(builder, wait, &copy))
		return;
	builder_clip(builder, &start, &copy.length.blocked);
	builder_clip(builder, &woken_at, &copy.length.runnable);
	copy.at = builder_row_header(builder, start, wait->thread, wait->cpu);
	copy.labels = label_copier_copy(&builder->labels, wait->labels);
	coverage_add_wait(&builder->coverage, wait);
	vector_push(&builder->timeline->waits, copy);
}

/* The time of lost waits, and the running time that no sample stands for. */
static void copy_totals(struct timeline_builder *builder, const struct thread_totals *totals)
{
	struct timeline *timeline = builder->timeline;
	struct thread_totals kept = wall_time_weigh_totals(&builder->wall_time, totals);

	if (!builder_wants_task(builder, totals->thread, totals->cpu) ||
	    !(kept.running + wait_time_sum(kept.unrecorded)) ||
	    !builder_stack(builder, totals->thread, 0, false).passes_filter)
		return;
	struct row_header at = builder_row_header(builder, 0, totals->thread, CPU_UNKNOWN);
	uint32_t stack = no_stack(builder, totals->thread);
	uint32_t running =
		on_cpu_time_lacks_samples(&builder->wall_time.on_cpu_time, totals->thread)
			? timeline_add_pseudo_frame(timeline,
						    builder_thread(builder, totals->thread)->root,
						    NOT_SAMPLED_NAME)
			: stack;
	uint32_t unknown = add_reason(timeline, stack, REASON_UNKNOWN);
	uint32_t off_cpu = builder_measure(builder, MEASURE_OFF_CPU);
	const struct timeline_sample sums[] = {
		{ at, running, builder_measure(builder, MEASURE_WALL), 0, kept.running,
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

static void copy_waits(struct timeline_builder *builder)
{
	const struct loaded_input *loaded_input = builder->loaded_input;
	const struct filter *filter = builder->options.filter;

	/* A trace alone has no stacks for the time between its waits. */
	if (loaded_input->samples.count || !loaded_input->schedule.switches)
		builder_measure(builder, MEASURE_WALL);
	builder_measure(builder, MEASURE_OFF_CPU);
	vector_each(wait, &loaded_input->waits)
		copy_wait(builder, wait);
	builder->timeline->lacks_waits |=
		builder->options.waits.least_length || builder->options.waits.reasons ||
		builder->options.waits.states || filter->cpus.count || filter->libraries.count ||
		filter->symbols.count || builder->coverage.sampled_waits ||
		builder->profile->losses[LOSS_WAITS] || loaded_input->schedule.gaps;
	vector_each(totals, &loaded_input->totals)
		copy_totals(builder, totals);
	vector_each(run, &loaded_input->runs) {
		struct cpu_run kept = *run;

		if (builder_wants_task(builder, run->thread, run->cpu) &&
		    builder_clip(builder, &kept.start, &kept.length))
			vector_push(
				&builder->timeline->runs,
				{ builder_row_header(builder, kept.start, run->thread, run->cpu),
				  kept.length });
	}
}

void copy_activity(struct timeline_builder *builder)
{
	struct profile *profile = builder->loaded_input->profile;
	struct wall_time_options options = builder->options.waits;
	CLEANUP(stack_counts_deinit) struct stack_counts stack_counts;
	bool has_waits = profile_metadata(profile, METADATA_WAITS);

	options.view = VIEW_WALL;
	stack_counts_init(&stack_counts, profile, builder->options.filter);
	wall_time_init(&builder->wall_time, options, profile, &stack_counts);
	if (has_waits)
		loaded_input_replay(builder->loaded_input, wall_time_sink(&builder->wall_time));
	on_cpu_time_settle(&builder->wall_time.on_cpu_time);
	if (has_waits && options.hides_idle)
		idle_threads_find(&builder->wall_time, &builder->stacks.cache,
				  &builder->idle_threads);
	copy_samples(builder, has_waits);
	if (has_waits)
		copy_waits(builder);
	wall_time_deinit(&builder->wall_time);
}
