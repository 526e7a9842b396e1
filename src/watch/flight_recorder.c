#include "watch/flight_recorder.h"

#include "analysis/timeline/builder.h"
#include "base/clock.h"
#include "model/not_sampled.h"

#define SYMBOLIZER_TIMEOUT (200 * MILLISECOND)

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

void excerpt_init(struct excerpt *excerpt, struct flight_recorder *recorder, uint64_t from,
		  uint64_t until)
{
	capture_await_symbols(recorder->capture, SYMBOLIZER_TIMEOUT);
	*excerpt = (struct excerpt){ .profile = recorder->profile };
	struct profile *profile = &excerpt->profile;
	const struct loss_mark *mark = vector_floor(&recorder->marks, from);

	profile->start_time =
		MIN(MAX(from, MAX(recorder->profile.start_time, recorder->whole_from)), until);
	profile->end_time = until;
	profile->clock_offset = (int64_t)date_of(0);
	memset(&profile->metadata, 0, sizeof(profile->metadata));
	vector_each(entry, &recorder->profile.metadata)
		vector_push(&profile->metadata, *entry);
	for (int loss = 0; mark && loss < LOSS_COUNT; loss++)
		profile->losses[loss] -= MIN(profile->losses[loss], mark->losses[loss]);
	vector_each(sample, &recorder->window.samples) {
		if (sample->time >= from && sample->time < until)
			vector_push(&excerpt->window.samples, *sample);
	}
}

void excerpt_deinit(struct excerpt *excerpt)
{
	vector_deinit(&excerpt->profile.metadata);
	vector_deinit(&excerpt->window.samples);
}

void excerpt_set_metadata(struct excerpt *excerpt, struct flight_recorder *recorder,
			  const char *key, const char *value)
{
	struct metadata_entry fresh = { strings_intern(&recorder->profile.strings, key),
					strings_intern(&recorder->profile.strings, value) };

	excerpt->profile.strings = recorder->profile.strings;
	vector_each(entry, &excerpt->profile.metadata) {
		if (entry->key == fresh.key && strcmp(key, METADATA_NOTE) != 0) {
			*entry = fresh;
			return;
		}
	}
	vector_push(&excerpt->profile.metadata, fresh);
}

void excerpt_make_timeline(struct excerpt *excerpt, struct timeline *timeline)
{
	static const struct filter none;
	const struct loaded_input input = { .profile = &excerpt->profile,
					    .samples = excerpt->window.samples };

	timeline_init(timeline);
	timeline_add(timeline, "", &input,
		     (struct timeline_choices){ &none, .shows_inlined = true });
	timeline_finish(timeline);
	intern_table_deinit(&timeline->measures);
	timeline_intern_measure(timeline,
				(struct measure){ timeline_intern(timeline, "cpu"), MEASURE_EVENT,
						  timeline_intern(timeline, "ns"), true });
}
