#include "watch/flight_recorder.h"

#include "model/not_sampled.h"

void flight_recorder_init(struct flight_recorder *recorder)
{
	*recorder = (struct flight_recorder){ 0 };
	profile_init(&recorder->profile);
	vector_push(&recorder->marks, { 0 });
}

void flight_recorder_deinit(struct flight_recorder *recorder)
{
	capture_destroy(TAKE(recorder->capture));
	vector_deinit(&recorder->window.samples);
	vector_deinit(&recorder->marks);
	profile_deinit(&recorder->profile);
}

static void accept_sample(void *context, const struct sample *sample)
{
	struct flight_recorder *recorder = context;

	if (!recorder->profile.threads.items[sample->thread].tid)
		return;
	sample_window_add(&recorder->window, sample);
	recorder->entry_count++;
	if (sample_is_not_sampled(&recorder->profile, sample))
		recorder->not_sampled_count += sample->count;
	else
		recorder->sample_count += sample->count;
	recorder->cut_count += sample->cut ? sample->count : 0;
}

struct sample_sink flight_recorder_sink(struct flight_recorder *recorder)
{
	return (struct sample_sink){ .accept = accept_sample, .context = recorder };
}

static void mark_losses(struct flight_recorder *recorder, uint64_t from)
{
	struct loss_mark mark = { .time = recorder->profile.end_time };

	memcpy(mark.losses, recorder->profile.losses, sizeof(mark.losses));
	if (memcmp(mark.losses, vector_last(&recorder->marks).losses, sizeof(mark.losses)) != 0)
		vector_push(&recorder->marks, mark);
	while (recorder->marks.count > 1 && recorder->marks.items[1].time < from)
		memmove(recorder->marks.items, recorder->marks.items + 1,
			--recorder->marks.count * sizeof(mark));
}

static void list_roots(void *context, const struct id_visitor *visitor)
{
	struct flight_recorder *recorder = context;

	sample_window_visit_ids(&recorder->window, visitor);
	capture_visit_ids(recorder->capture, visitor);
}

void flight_recorder_trim(struct flight_recorder *recorder, uint64_t from)
{
	capture_refresh(recorder->capture);
	mark_losses(recorder, from);
	if (sample_window_trim(&recorder->window, from))
		from = recorder->window.samples.items->time;
	recorder->whole_from = MAX(recorder->whole_from, from);
	collector_step(&recorder->collector, &recorder->profile, 0, list_roots, recorder);
}
