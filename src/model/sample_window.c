#include "model/sample_window.h"

#include "model/profile_copy.h"
#include "model/recording_writer.h"

/* 20 MB. */
#define SAMPLE_LIMIT 500000
/* A collection starts once a table has doubled and gained this many rows. */
#define STACK_SLACK 50000
#define THREAD_SLACK 2000

/* A [not sampled] row may come long after its time. */
void sample_window_add(struct sample_window *window, const struct sample *sample)
{
	vector_push(&window->samples, *sample);
	struct sample *place = &vector_last(&window->samples);

	for (; place > window->samples.items && place[-1].time > sample->time; place--)
		*place = place[-1];
	*place = *sample;
}

bool sample_window_trim(struct sample_window *window, uint64_t time)
{
	sample_vector *samples = &window->samples;
	size_t dropped = samples->count - MIN(samples->count, SAMPLE_LIMIT);
	bool is_full = dropped && samples->items[dropped - 1].time >= time;

	while (dropped < samples->count && samples->items[dropped].time < time)
		dropped++;
	samples->count -= dropped;
	if (dropped)
		memmove(samples->items, samples->items + dropped,
			samples->count * sizeof(*samples->items));
	return is_full;
}

/* A caller's id is below its callees', so one pass down marks and one pass up moves. */
static void collect_stacks(sample_vector *samples, struct profile *profile)
{
	AUTO_FREE stack_id *new_ids = NEW_ARRAY(stack_id, profile->stacks.count);
	struct stack *stacks = profile->stacks.items;
	stack_id kept = 1;

	vector_each(sample, samples)
		new_ids[sample->stack] = 1;
	for (size_t id = profile->stacks.count - 1; id > 0; id--)
		new_ids[stacks[id].caller] |= new_ids[id];
	new_ids[0] = 0;
	for (size_t id = 1; id < profile->stacks.count; id++) {
		if (!new_ids[id])
			continue;
		stacks[kept] = (struct stack){ new_ids[stacks[id].caller], stacks[id].location };
		new_ids[id] = kept++;
	}
	vector_each(sample, samples)
		sample->stack = new_ids[sample->stack];
	profile->stacks.count = kept;
	hash_index_deinit(&profile->stacks.index);
}

static void collect_threads(sample_vector *samples, struct profile *profile)
{
	__typeof__(profile->threads) old = profile->threads;

	memset(&profile->threads, 0, sizeof(profile->threads));
	vector_push(&profile->threads, old.items[0]);
	vector_each(sample, samples)
		sample->thread = table_intern(&profile->threads, &old.items[sample->thread],
					      sizeof(struct thread));
	table_deinit(&old);
}

bool sample_window_collect(struct sample_window *window, struct profile *profile)
{
	if (profile->stacks.count < 2 * window->stacks_kept + STACK_SLACK &&
	    profile->threads.count < 2 * window->threads_kept + THREAD_SLACK)
		return false;
	collect_stacks(&window->samples, profile);
	collect_threads(&window->samples, profile);
	window->stacks_kept = profile->stacks.count;
	window->threads_kept = profile->threads.count;
	return true;
}

struct error *sample_window_save(const struct sample_window *window, const struct profile *profile,
				 struct output *output)
{
	CLEANUP(profile_copy_deinit) struct profile_copy copy;

	profile_copy_init(&copy, profile);
	struct recording_writer *writer = recording_writer_create(&copy.profile, output);

	vector_each(sample, &window->samples) {
		struct sample copied = profile_copy_sample(&copy, sample);

		profile_include_time(&copy.profile, sample->time);
		recording_writer_add(writer, &copied);
	}
	struct error *error = recording_writer_finish(writer);

	recording_writer_destroy(writer);
	return error;
}
