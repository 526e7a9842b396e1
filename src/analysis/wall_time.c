/* Waits are measured. So is time on a CPU, which analysis/on_cpu_time.c divides among stacks. */
#include "analysis/wall_time.h"

#include "analysis/idle_threads.h"
#include "analysis/wall_time_stacks.h"
#include "base/clock.h"
#include "base/text.h"
#include "model/not_sampled.h"

/* One long wait has a row in each time slice, so a small input can ask for any number. */
#define SLICED_ROW_LIMIT 2000000

void timesheet_init(struct timesheet *sheet, struct timesheet_choices choices,
		    struct profile *profile, struct tally *tally)
{
	static const struct filter none;

	*sheet = (struct timesheet){
		.choices = choices,
		.profile = profile,
		.filter = tally->filter,
		.tally = tally,
		.running_time.profile = profile,
	};
	tally->filter = &none;
}

void timesheet_deinit(struct timesheet *sheet)
{
	vector_each(row, &sheet->rows)
		vector_deinit(&row->longest);
	table_deinit(&sheet->rows);
	running_time_deinit(&sheet->running_time);
}

static struct timesheet_row *row_for(struct timesheet *sheet, struct timesheet_row key)
{
	uint32_t id = table_intern(&sheet->rows, &key, offsetof(struct timesheet_row, running));

	return &sheet->rows.items[id];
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

static bool is_running_time(const struct timesheet *sheet, const struct sample *sample)
{
	return sheet->profile->threads.items[sample->thread].tid &&
	       tells_running(sheet->profile, sample->event);
}

/* A thread's totals say neither when nor where. */
static bool keeps_totals(const struct timesheet *sheet)
{
	return !sheet->filter->from && !sheet->filter->until && !sheet->filter->cpus.count;
}

static void add_sample(void *context, const struct sample *sample)
{
	struct timesheet *sheet = context;

	if (!is_running_time(sheet, sample))
		return;
	running_time_add_sample(&sheet->running_time, sample);
	if (sheet->choices.view != VIEW_WALL)
		return;
	if (!filter_accepts_sample(sheet->filter, sheet->profile, sample)) {
		sheet->tally->rejected++;
		if (!keeps_totals(sheet) &&
		    filter_cannot_place(sheet->filter, sheet->profile, sample))
			sheet->tally->coverage.unplaced += sample->count;
		return;
	}
	struct timesheet_row *row = row_for(
		sheet,
		(struct timesheet_row){ .thread = sample->thread,
					.stack = sample->stack,
					.cpu = sample->cpu,
					.is_cut = sample->cut != CUT_NONE,
					.slice = tally_time_slice(sheet->tally, sample->time) });

	row->running += sample->period;
	row->count += (double)sample->count;
	coverage_add(&sheet->tally->coverage, sheet->profile, sample);
}

static bool allows_state(const struct timesheet *sheet, char state)
{
	return !sheet->choices.states ||
	       sheet->choices.states >> strcspn(WAIT_STATES, (char[]){ state, 0 }) & 1;
}

static bool allows_kind(const struct timesheet *sheet, enum wait_reason reason, uint64_t length)
{
	return length >= sheet->choices.least_length &&
	       (!sheet->choices.reasons || sheet->choices.reasons >> reason & 1);
}

/* The part of `weight` that lies in the filter's time, for what lasts `length` from `start`. */
static uint64_t part_in_time(const struct timesheet *sheet, uint64_t start, uint64_t length,
			     uint64_t weight)
{
	const struct filter *filter = sheet->filter;
	uint64_t elapsed = start - MIN(start, sheet->profile->start_time);
	uint64_t from = MAX(elapsed, filter->from);
	uint64_t until = filter->until ? MIN(elapsed + length, filter->until) : elapsed + length;

	return from < until ? (uint64_t)((__uint128_t)weight * (until - from) / length) : 0;
}

static void keep_if_long(struct timesheet_row *row, const struct wait *wait)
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

static struct timesheet_row *row_of_wait(struct timesheet *sheet, const struct wait *wait,
					 uint64_t slice)
{
	return row_for(sheet,
		       (struct timesheet_row){ .thread = wait->thread,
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

struct wait_time timesheet_weigh_wait(const struct timesheet *sheet, const struct wait *wait)
{
	struct wait_time time = { 0 };

	if (!allows_kind(sheet, wait->reason, wait_time_sum(wait->length)) ||
	    !filter_accepts_task(sheet->filter, sheet->profile, wait->thread, wait->cpu))
		return time;
	if (allows_state(sheet, wait->state))
		time.blocked = part_in_time(sheet, wait->start, wait->length.blocked,
					    wait->weight.blocked);
	if (allows_state(sheet, 'R'))
		time.runnable = part_in_time(sheet, wait->start + wait->length.blocked,
					     wait->length.runnable, wait->weight.runnable);
	return time;
}

/* Spreads `weight` evenly over the time from `start` that the filter keeps. */
static void add_to_slices(struct timesheet *sheet, const struct wait *wait, bool is_runnable,
			  uint64_t weight)
{
	const struct filter *filter = sheet->filter;
	uint64_t origin = sheet->profile->start_time;
	uint64_t start = MAX(wait->start + (is_runnable ? wait->length.blocked : 0), origin);
	uint64_t end = start + (is_runnable ? wait->length.runnable : wait->length.blocked);
	uint64_t quantum = sheet->tally->time_quantum;

	end = filter->until ? MIN(end, origin + filter->until) : end;
	start = MAX(start, origin + filter->from);
	while (weight && start < end && !sheet->has_too_many_slices) {
		uint64_t length = MIN(quantum - start % quantum, end - start);
		uint64_t part = (uint64_t)((__uint128_t)weight * length / (end - start));
		struct wait_time *sum =
			&row_of_wait(sheet, wait, tally_time_slice(sheet->tally, start))->waiting;

		*(is_runnable ? &sum->runnable : &sum->blocked) += part;
		weight -= part;
		start += length;
		sheet->has_too_many_slices = sheet->rows.count > SLICED_ROW_LIMIT;
	}
}

static void add_wait(void *context, const struct wait *wait)
{
	struct timesheet *sheet = context;
	uint64_t length = wait_time_sum(wait->length);
	struct wait_time time = timesheet_weigh_wait(sheet, wait);

	running_time_add_wait(&sheet->running_time, wait);
	sheet->has_waker_stacks |= wait->waker_stack != 0;
	if (sheet->choices.hides_idle)
		row_of_wait(sheet, wait, 0)->unfiltered += wait_time_sum(wait->weight);
	if (!wait_time_sum(time)) {
		sheet->tally->rejected++;
		return;
	}
	if (sheet->tally->time_quantum) {
		add_to_slices(sheet, wait, false, time.blocked);
		add_to_slices(sheet, wait, true, time.runnable);
	}
	/* It counts once, in the slice where the time that is kept begins. */
	uint64_t first = MAX(wait->start + (time.blocked ? 0 : wait->length.blocked),
			     sheet->profile->start_time + sheet->filter->from);
	struct timesheet_row *row = row_of_wait(sheet, wait, tally_time_slice(sheet->tally, first));

	if (!sheet->tally->time_quantum) {
		row->waiting.blocked += time.blocked;
		row->waiting.runnable += time.runnable;
	}
	row->count += (double)wait_time_sum(wait->weight) / (double)length;
	keep_if_long(row, wait);
	coverage_add_wait(&sheet->tally->coverage, wait);
}

static struct thread_totals filter_totals(const struct timesheet *sheet,
					  const struct thread_totals *totals)
{
	struct thread_totals kept = { .thread = totals->thread, .cpu = totals->cpu };

	if (!keeps_totals(sheet) ||
	    !filter_accepts_task(sheet->filter, sheet->profile, totals->thread, totals->cpu))
		return kept;
	kept.running = sheet->choices.view == VIEW_WALL ? totals->running : 0;
	if (allows_kind(sheet, REASON_UNKNOWN, 0))
		kept.unrecorded = (struct wait_time){
			allows_state(sheet, STATE_UNKNOWN) ? totals->unrecorded.blocked : 0,
			allows_state(sheet, 'R') ? totals->unrecorded.runnable : 0
		};
	return kept;
}

static void add_totals(void *context, const struct thread_totals *totals)
{
	struct timesheet *sheet = context;
	struct timesheet_row key = { .thread = totals->thread, .cpu = totals->cpu };
	struct thread_totals kept = filter_totals(sheet, totals);

	running_time_add_totals(&sheet->running_time, totals);
	row_for(sheet, key)->running += kept.running;
	key.activity = REASON_UNKNOWN + 1;
	struct timesheet_row *row = row_for(sheet, key);

	row->waiting.blocked += kept.unrecorded.blocked;
	row->waiting.runnable += kept.unrecorded.runnable;
}

struct sample_sink timesheet_sink(struct timesheet *sheet)
{
	return (struct sample_sink){ add_sample, sheet, add_wait, .accept_totals = add_totals };
}

/* The time that no sample covers comes from the measured time where it can, and counts once. */
static uint64_t weigh_not_sampled(struct timesheet *sheet, thread_id thread, uint64_t period)
{
	return keeps_totals(sheet) && running_time_is_measured(&sheet->running_time, thread)
		       ? 0
		       : period;
}

uint64_t timesheet_weigh_sample(struct timesheet *sheet, const struct sample *sample)
{
	if (!is_running_time(sheet, sample))
		return 0;
	return sample_is_not_sampled(sheet->profile, sample)
		       ? weigh_not_sampled(sheet, sample->thread, sample->period)
		       : running_time_of_samples(&sheet->running_time, sample->thread,
						 sample->period);
}

struct thread_totals timesheet_weigh_totals(struct timesheet *sheet,
					    const struct thread_totals *totals)
{
	struct thread_totals kept = filter_totals(sheet, totals);

	kept.running = running_time_left_over(&sheet->running_time, totals->thread, kept.running);
	return kept;
}

/* A row of measured time has no count. It keeps what no sample stands for. */
static void settle_running(struct timesheet *sheet, struct timesheet_row *row)
{
	struct running_time *time = &sheet->running_time;

	if (!row->running)
		return;
	if (row->count <= 0) {
		row->running = running_time_left_over(time, row->thread, row->running);
		if (running_time_lacks_samples(time, row->thread)) {
			row->stack = not_sampled_stack(sheet->profile);
			row->cpu = CPU_UNKNOWN;
		}
	} else if (row->cpu == CPU_UNKNOWN && stack_is_not_sampled(sheet->profile, row->stack)) {
		row->running = weigh_not_sampled(sheet, row->thread, row->running);
	} else {
		row->running = running_time_of_samples(time, row->thread, row->running);
	}
}

static bool has_wanted_frame(const struct timesheet *sheet, struct frame_cache *cache,
			     stack_id stack, frame_vector *frames)
{
	frames_of_stack(cache, stack, frames);
	return filter_accepts_any_frame(sheet->filter, cache, frames);
}

static void drop_unwanted(struct timesheet *sheet)
{
	CLEANUP(frame_cache_deinit) struct frame_cache cache;
	CLEANUP(free_pointer_at) frame_vector frames = { 0 };
	CLEANUP(map_deinit) struct map idle = { 0 };
	size_t kept = 0;

	frame_cache_init(&cache, sheet->profile, true);
	if (sheet->choices.hides_idle)
		idle_threads_find(sheet, &cache, &idle);
	sheet->idle_threads = idle.count;
	vector_each(row, &sheet->rows) {
		if (timesheet_row_time(row) &&
		    (has_wanted_frame(sheet, &cache, row->stack, &frames) ||
		     has_wanted_frame(sheet, &cache, row->waker_stack, &frames)) &&
		    !map_get(&idle, thread_key(sheet->profile, row->thread)))
			sheet->rows.items[kept++] = *row;
		else
			vector_deinit(&row->longest);
	}
	sheet->rows.count = kept;
	hash_index_deinit(&sheet->rows.index);
}

static void add_to_tally(struct timesheet *sheet, const struct timesheet_row *row, bool is_runnable,
			 uint64_t time)
{
	bool has_count = !is_runnable || !row->waiting.blocked;

	if (time)
		tally_add(
			sheet->tally,
			(struct tally_row){ .stack = time_stack_build(sheet, row, is_runnable),
					    .thread = row->thread,
					    .cpu = row->cpu,
					    .event = sheet->event,
					    .is_cut = row->is_cut,
					    .activity = row->activity,
					    .slice = row->slice,
					    .samples = has_count ? (uint64_t)(row->count + 0.5) : 0,
					    .period = MAX(microseconds_of(time), !is_runnable) });
}

void timesheet_finish(struct timesheet *sheet)
{
	struct profile *profile = sheet->profile;

	running_time_settle(&sheet->running_time);
	sheet->event = (uint16_t)profile->events.count;
	vector_push(
		&profile->events,
		{ .name = strings_intern(&profile->strings,
					 sheet->choices.view == VIEW_WALL ? "wall" : "off-cpu") });
	vector_each(row, &sheet->rows)
		settle_running(sheet, row);
	drop_unwanted(sheet);
	vector_each(row, &sheet->rows) {
		add_to_tally(sheet, row, false, row->running + row->waiting.blocked);
		add_to_tally(sheet, row, true, row->waiting.runnable);
		sheet->running += row->running;
		sheet->waiting.blocked += row->waiting.blocked;
		sheet->waiting.runnable += row->waiting.runnable;
	}
}

char *timesheet_describe(const struct timesheet *sheet)
{
	uint64_t duration = sheet->profile->end_time - sheet->profile->start_time;
	uint64_t until = sheet->filter->until ? MIN(sheet->filter->until, duration) : duration;
	struct buffer text = { 0 };

	buffer_format(&text, "In %.2f s, threads spent ",
		      seconds_of(until - MIN(until, sheet->filter->from)));
	if (sheet->choices.view == VIEW_WALL)
		buffer_format(&text, "%.3f s running, ", seconds_of(sheet->running));
	buffer_format(&text, "%.3f s blocked and %.3f s waiting for a CPU",
		      seconds_of(sheet->waiting.blocked), seconds_of(sheet->waiting.runnable));
	if (sheet->idle_threads)
		buffer_format(&text, "; %zu idle thread%s hidden", sheet->idle_threads,
			      text_plural(sheet->idle_threads));
	return buffer_text(&text);
}
