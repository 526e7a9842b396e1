/* Waits are measured. So is time on a CPU, which analysis/off_cpu/on_cpu_time.c divides among
 * stacks. */
#include "analysis/off_cpu/wall_time.h"

#include "analysis/off_cpu/idle_threads.h"
#include "analysis/off_cpu/wall_time_stacks.h"
#include "base/clock.h"
#include "base/text.h"
#include "model/not_sampled.h"

/* One long wait has a row in each time slice, so a small input can ask for any number. */
#define SLICED_ROW_LIMIT 2000000

void wall_time_init(struct wall_time *wall_time, struct wall_time_options options,
		    struct profile *profile, struct stack_counts *stack_counts)
{
	static const struct filter none;

	*wall_time = (struct wall_time){
		.options = options,
		.profile = profile,
		.filter = stack_counts->filter,
		.stack_counts = stack_counts,
		.on_cpu_time.profile = profile,
	};
	stack_counts->filter = &none;
}

void wall_time_deinit(struct wall_time *wall_time)
{
	vector_each(row, &wall_time->rows)
		vector_deinit(&row->longest);
	intern_table_deinit(&wall_time->rows);
	on_cpu_time_deinit(&wall_time->on_cpu_time);
}

static struct wall_time_row *row_for(struct wall_time *wall_time, struct wall_time_row key)
{
	uint32_t id =
		intern_table_add(&wall_time->rows, &key, offsetof(struct wall_time_row, running));

	return &wall_time->rows.items[id];
}

/* The first event whose samples are spread evenly over time on a CPU. */
static bool tells_running(const struct profile *profile, uint16_t index)
{
	for (uint16_t i = 0; i <= index; i++) {
		const struct event *event = &profile->events.items[i];

		if (profile_event_is_clock(profile, event) ||
		    strstr(profile_text(profile, event->name), "cycles"))
			return i == index;
	}
	return false;
}

static bool is_running_time(const struct wall_time *wall_time, const struct sample *sample)
{
	return wall_time->profile->threads.items[sample->thread].tid &&
	       tells_running(wall_time->profile, sample->event);
}

/* A thread's totals do not say when or where their time was spent, so some filters drop them. */
static bool keeps_totals(const struct wall_time *wall_time)
{
	return !wall_time->filter->from && !wall_time->filter->until &&
	       !wall_time->filter->cpus.count;
}

static void add_sample(void *context, const struct sample *sample)
{
	struct wall_time *wall_time = context;

	if (!is_running_time(wall_time, sample))
		return;
	on_cpu_time_add_sample(&wall_time->on_cpu_time, sample);
	if (wall_time->options.view != VIEW_WALL)
		return;
	if (!filter_accepts_sample(wall_time->filter, wall_time->profile, sample)) {
		wall_time->stack_counts->rejected++;
		if (!keeps_totals(wall_time) &&
		    filter_cannot_place(wall_time->filter, wall_time->profile, sample))
			wall_time->stack_counts->coverage.unplaced += sample->count;
		return;
	}
	struct wall_time_row *row =
		row_for(wall_time,
			(struct wall_time_row){ .thread = sample->thread,
						.stack = sample->stack,
						.cpu = sample->cpu,
						.is_cut = sample->cut != CUT_NONE,
						.slice = stack_counts_time_slice(
							wall_time->stack_counts, sample->time) });

	row->running += sample->period;
	row->count += (double)sample->count;
	coverage_add(&wall_time->stack_counts->coverage, wall_time->profile, sample);
}

static bool allows_state(const struct wall_time *wall_time, char state)
{
	return !wall_time->options.states ||
	       wall_time->options.states >> strcspn(WAIT_STATES, (char[]){ state, 0 }) & 1;
}

static bool allows_kind(const struct wall_time *wall_time, enum wait_reason reason, uint64_t length)
{
	return length >= wall_time->options.least_length &&
	       (!wall_time->options.reasons || wall_time->options.reasons >> reason & 1);
}

/* The part of `weight` that lies in the filter's time, for what lasts `length` from `start`. */
static uint64_t part_in_time(const struct wall_time *wall_time, uint64_t start, uint64_t length,
			     uint64_t weight)
{
	const struct filter *filter = wall_time->filter;
	uint64_t elapsed = start - MIN(start, wall_time->profile->start_time);
	uint64_t from = MAX(elapsed, filter->from);
	uint64_t until = filter->until ? MIN(elapsed + length, filter->until) : elapsed + length;

	return from < until ? (uint64_t)((__uint128_t)weight * (until - from) / length) : 0;
}

static void keep_if_long(struct wall_time_row *row, const struct wait *wait)
{
	if (row->longest.count < LONGEST_WAITS_KEPT) {
		/* Most rows of a large profile have one wait. */
		row->longest.items =
			reallocate(row->longest.items, ++row->longest.count, sizeof(*wait));
		vector_last(&row->longest) = *wait;
		return;
	}
	struct wait *shortest = row->longest.items;

	vector_each(kept, &row->longest)
		shortest = wait_time_sum(kept->length) < wait_time_sum(shortest->length) ? kept
											 : shortest;
	if (wait_time_sum(wait->length) > wait_time_sum(shortest->length))
		*shortest = *wait;
}

static struct wall_time_row *row_of_wait(struct wall_time *wall_time, const struct wait *wait,
					 uint64_t slice)
{
	return row_for(wall_time,
		       (struct wall_time_row){ .thread = wait->thread,
					       .stack = wait->stack,
					       .waker = wait->waker,
					       .waker_stack = wait->waker_stack,
					       .cpu = wait->cpu,
					       .activity = wait->reason + 1,
					       .is_cut = wait->stack && wait->cut,
					       .is_waker_cut = wait->waker_stack && wait->waker_cut,
					       .state = wait->state,
					       .slice = slice });
}

struct wait_time wall_time_weigh_wait(const struct wall_time *wall_time, const struct wait *wait)
{
	struct wait_time time = { 0 };

	if (!allows_kind(wall_time, wait->reason, wait_time_sum(wait->length)) ||
	    !filter_accepts_task(wall_time->filter, wall_time->profile, wait->thread, wait->cpu))
		return time;
	if (allows_state(wall_time, wait->state))
		time.blocked = part_in_time(wall_time, wait->start, wait->length.blocked,
					    wait->weight.blocked);
	if (allows_state(wall_time, 'R'))
		time.runnable = part_in_time(wall_time, wait->start + wait->length.blocked,
					     wait->length.runnable, wait->weight.runnable);
	return time;
}

/* Spreads `weight` evenly over the time from `start` that the filter keeps. */
static void add_to_slices(struct wall_time *wall_time, const struct wait *wait, bool is_runnable,
			  uint64_t weight)
{
	const struct filter *filter = wall_time->filter;
	uint64_t origin = wall_time->profile->start_time;
	uint64_t start = MAX(wait->start + (is_runnable ? wait->length.blocked : 0), origin);
	uint64_t end = start + (is_runnable ? wait->length.runnable : wait->length.blocked);
	uint64_t quantum = wall_time->stack_counts->time_quantum;

	end = filter->until ? MIN(end, origin + filter->until) : end;
	start = MAX(start, origin + filter->from);
	while (weight && start < end && !wall_time->has_too_many_slices) {
		uint64_t length = MIN(quantum - start % quantum, end - start);
		uint64_t part = (uint64_t)((__uint128_t)weight * length / (end - start));
		struct wait_time *sum =
			&row_of_wait(wall_time, wait,
				     stack_counts_time_slice(wall_time->stack_counts, start))
				 ->waiting;

		*(is_runnable ? &sum->runnable : &sum->blocked) += part;
		weight -= part;
		start += length;
		wall_time->has_too_many_slices = wall_time->rows.count > SLICED_ROW_LIMIT;
	}
}

static void add_wait(void *context, const struct wait *wait)
{
	struct wall_time *wall_time = context;
	uint64_t length = wait_time_sum(wait->length);
	struct wait_time time = wall_time_weigh_wait(wall_time, wait);

	on_cpu_time_add_wait(&wall_time->on_cpu_time, wait);
	wall_time->has_waker_stacks |= wait->waker_stack != 0;
	if (wall_time->options.hides_idle)
		row_of_wait(wall_time, wait, 0)->unfiltered += wait_time_sum(wait->weight);
	if (!wait_time_sum(time)) {
		wall_time->stack_counts->rejected++;
		return;
	}
	if (wall_time->stack_counts->time_quantum) {
		add_to_slices(wall_time, wait, false, time.blocked);
		add_to_slices(wall_time, wait, true, time.runnable);
	}
	/* It counts once, in the slice where the time that is kept begins. */
	uint64_t first = MAX(wait->start + (time.blocked ? 0 : wait->length.blocked),
			     wall_time->profile->start_time + wall_time->filter->from);
	struct wall_time_row *row = row_of_wait(
		wall_time, wait, stack_counts_time_slice(wall_time->stack_counts, first));

	if (!wall_time->stack_counts->time_quantum) {
		row->waiting.blocked += time.blocked;
		row->waiting.runnable += time.runnable;
	}
	row->count += (double)wait_time_sum(wait->weight) / (double)length;
	keep_if_long(row, wait);
	coverage_add_wait(&wall_time->stack_counts->coverage, wait);
}

static struct thread_totals filter_totals(const struct wall_time *wall_time,
					  const struct thread_totals *totals)
{
	struct thread_totals kept = { .thread = totals->thread, .cpu = totals->cpu };

	if (!keeps_totals(wall_time) || !filter_accepts_task(wall_time->filter, wall_time->profile,
							     totals->thread, totals->cpu))
		return kept;
	kept.running = wall_time->options.view == VIEW_WALL ? totals->running : 0;
	if (allows_kind(wall_time, REASON_UNKNOWN, 0))
		kept.unrecorded = (struct wait_time){
			allows_state(wall_time, STATE_UNKNOWN) ? totals->unrecorded.blocked : 0,
			allows_state(wall_time, 'R') ? totals->unrecorded.runnable : 0
		};
	return kept;
}

static void add_totals(void *context, const struct thread_totals *totals)
{
	struct wall_time *wall_time = context;
	struct wall_time_row key = { .thread = totals->thread, .cpu = totals->cpu };
	struct thread_totals kept = filter_totals(wall_time, totals);

	on_cpu_time_add_totals(&wall_time->on_cpu_time, totals);
	row_for(wall_time, key)->running += kept.running;
	key.activity = REASON_UNKNOWN + 1;
	struct wall_time_row *row = row_for(wall_time, key);

	row->waiting.blocked += kept.unrecorded.blocked;
	row->waiting.runnable += kept.unrecorded.runnable;
}

struct sample_sink wall_time_sink(struct wall_time *wall_time)
{
	return (struct sample_sink){ add_sample, wall_time, add_wait, .accept_totals = add_totals };
}

/* The time that no sample covers comes from the measured time where it can, and counts once. */
static uint64_t weigh_not_sampled(struct wall_time *wall_time, thread_id thread, uint64_t period)
{
	return keeps_totals(wall_time) && on_cpu_time_is_measured(&wall_time->on_cpu_time, thread)
		       ? 0
		       : period;
}

uint64_t wall_time_weigh_sample(struct wall_time *wall_time, const struct sample *sample)
{
	if (!is_running_time(wall_time, sample))
		return 0;
	return sample_is_not_sampled(wall_time->profile, sample)
		       ? weigh_not_sampled(wall_time, sample->thread, sample->period)
		       : on_cpu_time_of_samples(&wall_time->on_cpu_time, sample->thread,
						sample->period);
}

struct thread_totals wall_time_weigh_totals(struct wall_time *wall_time,
					    const struct thread_totals *totals)
{
	struct thread_totals kept = filter_totals(wall_time, totals);

	kept.running = on_cpu_time_left_over(&wall_time->on_cpu_time, totals->thread, kept.running);
	return kept;
}

/* A row of measured time has no count. It keeps what no sample stands for. */
static void settle_running(struct wall_time *wall_time, struct wall_time_row *row)
{
	struct on_cpu_time *time = &wall_time->on_cpu_time;

	if (!row->running)
		return;
	if (row->count <= 0) {
		row->running = on_cpu_time_left_over(time, row->thread, row->running);
		if (on_cpu_time_lacks_samples(time, row->thread)) {
			row->stack = not_sampled_stack(wall_time->profile);
			row->cpu = CPU_UNKNOWN;
		}
	} else if (row->cpu == CPU_UNKNOWN &&
		   stack_is_not_sampled(wall_time->profile, row->stack)) {
		row->running = weigh_not_sampled(wall_time, row->thread, row->running);
	} else {
		row->running = on_cpu_time_of_samples(time, row->thread, row->running);
	}
}

static bool has_wanted_frame(const struct wall_time *wall_time, struct frame_cache *cache,
			     stack_id stack, frame_vector *frames)
{
	frames_of_stack(cache, stack, frames);
	return filter_accepts_any_frame(wall_time->filter, cache, frames);
}

static void drop_unwanted(struct wall_time *wall_time)
{
	CLEANUP(frame_cache_deinit) struct frame_cache cache;
	CLEANUP(free_pointer_at) frame_vector frames = { 0 };
	CLEANUP(map_deinit) struct map idle = { 0 };
	size_t kept = 0;

	frame_cache_init(&cache, wall_time->profile, true);
	if (wall_time->options.hides_idle)
		idle_threads_find(wall_time, &cache, &idle);
	wall_time->idle_threads = idle.count;
	vector_each(row, &wall_time->rows) {
		if (wall_time_row_time(row) &&
		    (has_wanted_frame(wall_time, &cache, row->stack, &frames) ||
		     has_wanted_frame(wall_time, &cache, row->waker_stack, &frames)) &&
		    !map_get(&idle, thread_key(wall_time->profile, row->thread)))
			wall_time->rows.items[kept++] = *row;
		else
			vector_deinit(&row->longest);
	}
	wall_time->rows.count = kept;
	hash_index_deinit(&wall_time->rows.index);
}

static void add_to_stack_counts(struct wall_time *wall_time, const struct wall_time_row *row,
				bool is_runnable, uint64_t time)
{
	bool has_count = !is_runnable || !row->waiting.blocked;

	if (time)
		stack_counts_add(
			wall_time->stack_counts,
			(struct stack_count){
				.stack = wall_time_stack_build(wall_time, row, is_runnable),
				.thread = row->thread,
				.cpu = row->cpu,
				.event = wall_time->event,
				.is_cut = row->is_cut,
				.activity = row->activity,
				.slice = row->slice,
				.samples = has_count ? (uint64_t)(row->count + 0.5) : 0,
				.period = MAX(microseconds_of(time), !is_runnable) });
}

void wall_time_finish(struct wall_time *wall_time)
{
	struct profile *profile = wall_time->profile;

	on_cpu_time_settle(&wall_time->on_cpu_time);
	wall_time->event = (uint16_t)profile->events.count;
	vector_push(&profile->events,
		    { .name = strings_intern(&profile->strings, wall_time->options.view == VIEW_WALL
									? "wall"
									: "off-cpu") });
	vector_each(row, &wall_time->rows)
		settle_running(wall_time, row);
	drop_unwanted(wall_time);
	vector_each(row, &wall_time->rows) {
		add_to_stack_counts(wall_time, row, false, row->running + row->waiting.blocked);
		add_to_stack_counts(wall_time, row, true, row->waiting.runnable);
		wall_time->running += row->running;
		wall_time->waiting.blocked += row->waiting.blocked;
		wall_time->waiting.runnable += row->waiting.runnable;
	}
}

char *wall_time_describe(const struct wall_time *wall_time)
{
	uint64_t duration = wall_time->profile->end_time - wall_time->profile->start_time;
	uint64_t until =
		wall_time->filter->until ? MIN(wall_time->filter->until, duration) : duration;
	struct buffer text = { 0 };

	buffer_format(&text, "In %.2f s, threads spent ",
		      seconds_of(until - MIN(until, wall_time->filter->from)));
	if (wall_time->options.view == VIEW_WALL)
		buffer_format(&text, "%.3f s running, ", seconds_of(wall_time->running));
	buffer_format(&text, "%.3f s blocked and %.3f s waiting for a CPU",
		      seconds_of(wall_time->waiting.blocked),
		      seconds_of(wall_time->waiting.runnable));
	if (wall_time->idle_threads)
		buffer_format(&text, "; %zu idle thread%s hidden", wall_time->idle_threads,
			      text_plural(wall_time->idle_threads));
	return buffer_text(&text);
}
