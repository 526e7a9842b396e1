#include "analysis/timeline/loaded_input.h"

#include <inttypes.h>

#include "base/text.h"
#include "model/not_sampled.h"
#include "model/timeline/operands.h"

static void keep_sample(void *context, const struct sample *sample)
{
	vector_push(&((struct loaded_input *)context)->samples, *sample);
}

static void keep_wait(void *context, const struct wait *wait)
{
	vector_push(&((struct loaded_input *)context)->waits, *wait);
}

static void keep_totals(void *context, const struct thread_totals *totals)
{
	vector_push(&((struct loaded_input *)context)->totals, *totals);
}

static void keep_run(void *context, const struct cpu_run *run)
{
	struct loaded_input *loaded_input = context;

	if (loaded_input->profile->threads.items[run->thread].tid)
		vector_push(&loaded_input->runs, *run);
}

static void keep_slice(void *context, const struct slice *slice, const struct trace_event *end)
{
	(void)end;
	vector_push(&((struct loaded_input *)context)->slices, *slice);
}

static void keep_event(void *context, const struct trace_event *event)
{
	struct loaded_input *loaded_input = context;
	struct profile *profile = loaded_input->profile;
	uint32_t count = trace_class_of(profile, event)->field_count;

	vector_push(&loaded_input->events, { event->time, loaded_input->values.count, event->class,
					     event->cpu, event->thread, event->stack, event->labels,
					     event->cut != CUT_NONE, event->operand_list != 0 });
	if (event->operand_list)
		timeline_append_operands(
			&loaded_input->operands,
			(struct timeline_operands){ event->operand_list, event->operand_values });
	for (const struct trace_value *value = event->values; count--; value++)
		vector_push(&loaded_input->values,
			    value->text ? strings_intern_sized(&profile->strings, value->text,
							       strnlen(value->text, value->length))
					: value->number);
	nesting_add(&loaded_input->spans, event);
	nesting_add(&loaded_input->calls, event);
	/* A recording's own waits come first, and say more. */
	if (loaded_input->schedule.switches || !loaded_input->waits.count)
		schedule_add(&loaded_input->schedule, event);
}

void loaded_input_init(struct loaded_input *loaded_input, struct profile *profile)
{
	*loaded_input = (struct loaded_input){
		.profile = profile,
		.spans = { profile, SPAN_SLICES, keep_slice, .context = loaded_input },
		.calls = { profile, CALL_SLICES, keep_slice, .context = loaded_input },
		.schedule = { profile, keep_run, keep_wait, .context = loaded_input },
	};
}

void loaded_input_deinit(struct loaded_input *loaded_input)
{
	vector_deinit(&loaded_input->samples);
	vector_deinit(&loaded_input->waits);
	vector_deinit(&loaded_input->totals);
	vector_deinit(&loaded_input->runs);
	vector_deinit(&loaded_input->slices);
	vector_deinit(&loaded_input->events);
	vector_deinit(&loaded_input->values);
	buffer_deinit(&loaded_input->operands);
	nesting_deinit(&loaded_input->spans);
	nesting_deinit(&loaded_input->calls);
	schedule_deinit(&loaded_input->schedule);
}

struct sample_sink loaded_input_sink(struct loaded_input *loaded_input)
{
	return (struct sample_sink){ keep_sample, loaded_input, keep_wait, keep_totals,
				     .accept_event = keep_event };
}

/* A run that ends at `end` started when the thread's last wait ended, if it has had one. */
static void add_run_until(struct loaded_input *loaded_input, const struct map *last_waits,
			  thread_id thread, uint32_t cpu, uint64_t end)
{
	const struct wait *last = map_get(last_waits, thread_key(loaded_input->profile, thread));

	if (last && wait_end(last) < end)
		keep_run(loaded_input,
			 &(struct cpu_run){ wait_end(last), end - wait_end(last), thread, cpu });
}

/* Before its first wait, a thread has run at least since its first sample. */
static void add_first_runs(struct loaded_input *loaded_input, const struct map *first_waits)
{
	const struct profile *profile = loaded_input->profile;
	CLEANUP(map_deinit) struct map seen = { 0 };

	vector_each(sample, &loaded_input->samples) {
		if (sample_is_not_sampled(profile, sample))
			continue;
		uint64_t key = thread_key(profile, sample->thread);
		const struct wait *wait = map_get(first_waits, key);
		const struct sample *before = map_get(&seen, key);
		uint64_t start = before ? before->time : sample->time;
		uint64_t end = wait ? wait->start : sample->time;

		/* One that never waited ran from each sample to the next. */
		if (start < end && (!wait || !before))
			keep_run(loaded_input,
				 &(struct cpu_run){ start, end - start, sample->thread,
						    wait ? wait->cpu : sample->cpu });
		map_put(&seen, key, sample);
	}
}

/* Where every wait was recorded, a thread ran from each to the next. */
static void find_runs_between_waits(struct loaded_input *loaded_input)
{
	CLEANUP(map_deinit) struct map first_waits = { 0 };
	CLEANUP(map_deinit) struct map last_waits = { 0 };
	const struct profile *profile = loaded_input->profile;

	vector_each(wait, &loaded_input->waits) {
		uint64_t key = thread_key(profile, wait->thread);

		add_run_until(loaded_input, &last_waits, wait->thread, wait->cpu, wait->start);
		map_put(&last_waits, key, wait);
		if (!map_get(&first_waits, key))
			map_put(&first_waits, key, wait);
	}
	for (size_t i = loaded_input->totals.count; i--;) {
		const struct thread_totals *totals = &loaded_input->totals.items[i];

		add_run_until(loaded_input, &last_waits, totals->thread, totals->cpu,
			      MIN(totals->time, profile->end_time));
		map_remove(&last_waits, thread_key(profile, totals->thread));
	}
	add_first_runs(loaded_input, &first_waits);
}

static void add_notes(struct loaded_input *loaded_input)
{
	struct profile *profile = loaded_input->profile;
	uint64_t unpaired = loaded_input->spans.unpaired + loaded_input->calls.unpaired;
	AUTO_FREE char *gaps = schedule_explain_gaps(&loaded_input->schedule);

	if (gaps)
		profile_add_metadata(profile, METADATA_NOTE, "%s", gaps);
	if (loaded_input->spans.lacks_threads || loaded_input->calls.lacks_threads)
		profile_add_metadata(profile, METADATA_NOTE, "%s", NO_THREADS_NOTE);
	if (unpaired)
		profile_add_metadata(profile, METADATA_NOTE,
				     "%" PRIu64 " begin%s or end%s had no partner in the trace",
				     unpaired, text_plural(unpaired), text_plural(unpaired));
}

void loaded_input_finish(struct loaded_input *loaded_input)
{
	nesting_finish(&loaded_input->spans);
	nesting_finish(&loaded_input->calls);
	schedule_finish(&loaded_input->schedule);
	vector_sort(&loaded_input->samples, compare_leading_u64);
	vector_sort(&loaded_input->waits, compare_leading_u64);
	if (loaded_input->schedule.switches)
		profile_add_metadata(loaded_input->profile, METADATA_WAITS,
				     "the scheduler's events");
	else if (profile_metadata(loaded_input->profile, METADATA_WAITS))
		find_runs_between_waits(loaded_input);
	add_notes(loaded_input);
}

void loaded_input_replay(const struct loaded_input *loaded_input, struct sample_sink sink)
{
	vector_each(sample, &loaded_input->samples)
		sink.accept(sink.context, sample);
	for (size_t i = 0; sink.accept_wait && i < loaded_input->waits.count; i++)
		sink.accept_wait(sink.context, &loaded_input->waits.items[i]);
	for (size_t i = 0; sink.accept_totals && i < loaded_input->totals.count; i++)
		sink.accept_totals(sink.context, &loaded_input->totals.items[i]);
}
