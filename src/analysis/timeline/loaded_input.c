#include "analysis/timeline/loaded_input.h"

#include <inttypes.h>

#include "base/text.h"
#include "model/not_sampled.h"

static void keep_sample(void *context, const struct sample *sample)
{
	vector_push(&((struct history *)context)->samples, *sample);
}

static void keep_wait(void *context, const struct wait *wait)
{
	vector_push(&((struct history *)context)->waits, *wait);
}

static void keep_totals(void *context, const struct thread_totals *totals)
{
	vector_push(&((struct history *)context)->totals, *totals);
}

static void keep_run(void *context, const struct cpu_run *run)
{
	struct history *history = context;

	if (history->profile->threads.items[run->thread].tid)
		vector_push(&history->runs, *run);
}

static void keep_slice(void *context, const struct slice *slice, const struct trace_event *end)
{
	(void)end;
	vector_push(&((struct history *)context)->slices, *slice);
}

static void keep_event(void *context, const struct trace_event *event)
{
	struct history *history = context;
	struct profile *profile = history->profile;
	uint32_t count = trace_class_of(profile, event)->field_count;

	vector_push(&history->events, { event->time, history->values.count, event->class,
					event->cpu, event->thread });
	for (const struct trace_value *value = event->values; count--; value++)
		vector_push(&history->values,
			    value->text ? strings_intern_sized(&profile->strings, value->text,
							       strnlen(value->text, value->length))
					: value->number);
	nesting_add(&history->spans, event);
	nesting_add(&history->calls, event);
	/* A recording's own waits come first, and say more. */
	if (history->schedule.switches || !history->waits.count)
		schedule_add(&history->schedule, event);
}

void history_init(struct history *history, struct profile *profile)
{
	*history = (struct history){
		.profile = profile,
		.spans = { profile, SPAN_SLICES, keep_slice, .context = history },
		.calls = { profile, CALL_SLICES, keep_slice, .context = history },
		.schedule = { profile, keep_run, keep_wait, .context = history },
	};
}

void history_deinit(struct history *history)
{
	vector_deinit(&history->samples);
	vector_deinit(&history->waits);
	vector_deinit(&history->totals);
	vector_deinit(&history->runs);
	vector_deinit(&history->slices);
	vector_deinit(&history->events);
	vector_deinit(&history->values);
	nesting_deinit(&history->spans);
	nesting_deinit(&history->calls);
	schedule_deinit(&history->schedule);
}

struct sample_sink history_sink(struct history *history)
{
	return (struct sample_sink){ keep_sample, history, keep_wait, keep_totals,
				     .accept_event = keep_event };
}

/* A run that ends at `end` started when the thread's last wait ended, if it has had one. */
static void add_run_until(struct history *history, const struct map *last_waits, thread_id thread,
			  uint32_t cpu, uint64_t end)
{
	const struct wait *last = map_get(last_waits, thread_key(history->profile, thread));

	if (last && wait_end(last) < end)
		keep_run(history,
			 &(struct cpu_run){ wait_end(last), end - wait_end(last), thread, cpu });
}

/* Before its first wait, a thread has run at least since its first sample. */
static void add_first_runs(struct history *history, const struct map *first_waits)
{
	const struct profile *profile = history->profile;
	CLEANUP(map_deinit) struct map seen = { 0 };

	vector_each(sample, &history->samples) {
		if (sample_is_not_sampled(profile, sample))
			continue;
		uint64_t key = thread_key(profile, sample->thread);
		const struct wait *wait = map_get(first_waits, key);
		const struct sample *before = map_get(&seen, key);
		uint64_t start = before ? before->time : sample->time;
		uint64_t end = wait ? wait->start : sample->time;

		/* One that never waited ran from each sample to the next. */
		if (start < end && (!wait || !before))
			keep_run(history, &(struct cpu_run){ start, end - start, sample->thread,
							     wait ? wait->cpu : sample->cpu });
		map_put(&seen, key, sample);
	}
}

/* Where every wait was recorded, a thread ran from each to the next. */
static void find_runs_between_waits(struct history *history)
{
	CLEANUP(map_deinit) struct map first_waits = { 0 };
	CLEANUP(map_deinit) struct map last_waits = { 0 };
	const struct profile *profile = history->profile;

	vector_each(wait, &history->waits) {
		uint64_t key = thread_key(profile, wait->thread);

		add_run_until(history, &last_waits, wait->thread, wait->cpu, wait->start);
		map_put(&last_waits, key, wait);
		if (!map_get(&first_waits, key))
			map_put(&first_waits, key, wait);
	}
	for (size_t i = history->totals.count; i--;) {
		const struct thread_totals *totals = &history->totals.items[i];

		add_run_until(history, &last_waits, totals->thread, totals->cpu,
			      MIN(totals->time, profile->end_time));
		map_remove(&last_waits, thread_key(profile, totals->thread));
	}
	add_first_runs(history, &first_waits);
}

static void add_notes(struct history *history)
{
	struct profile *profile = history->profile;
	uint64_t unpaired = history->spans.unpaired + history->calls.unpaired;
	AUTO_FREE char *gaps = schedule_explain_gaps(&history->schedule);

	if (gaps)
		profile_add_fact(profile, FACT_NOTE, "%s", gaps);
	if (history->spans.lacks_threads || history->calls.lacks_threads)
		profile_add_fact(profile, FACT_NOTE, "%s", NO_THREADS_NOTE);
	if (unpaired)
		profile_add_fact(profile, FACT_NOTE,
				 "%" PRIu64 " begin%s or end%s had no partner in the trace",
				 unpaired, text_plural(unpaired), text_plural(unpaired));
}

void history_finish(struct history *history)
{
	nesting_finish(&history->spans);
	nesting_finish(&history->calls);
	schedule_finish(&history->schedule);
	vector_sort(&history->samples, compare_leading_u64);
	vector_sort(&history->waits, compare_leading_u64);
	if (history->schedule.switches)
		profile_add_fact(history->profile, FACT_WAITS, "the scheduler's events");
	else if (profile_fact(history->profile, FACT_WAITS))
		find_runs_between_waits(history);
	add_notes(history);
}

void history_replay(const struct history *history, struct sample_sink sink)
{
	vector_each(sample, &history->samples)
		sink.accept(sink.context, sample);
	for (size_t i = 0; sink.accept_wait && i < history->waits.count; i++)
		sink.accept_wait(sink.context, &history->waits.items[i]);
	for (size_t i = 0; sink.accept_totals && i < history->totals.count; i++)
		sink.accept_totals(sink.context, &history->totals.items[i]);
}
