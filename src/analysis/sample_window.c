#include "analysis/sample_window.h"

#include "model/profile_copy.h"
#include "recording/writer.h"

/* 24 MB. */
#define SAMPLE_LIMIT 500000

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

void sample_window_visit_ids(struct sample_window *window, const struct id_visitor *visitor)
{
	vector_each(sample, &window->samples)
		sample_visit_ids(sample, visitor);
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
