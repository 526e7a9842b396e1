#include "watch/excerpt.h"

#include "analysis/timeline/builder.h"
#include "base/clock.h"

#define SYMBOLIZER_TIMEOUT (200 * MILLISECOND)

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
		     (struct timeline_options){ &none, .shows_inlined = true });
	timeline_finish(timeline);
	intern_table_deinit(&timeline->measures);
	timeline_intern_measure(
		timeline, (struct measure){ timeline_intern(timeline, "cpu"), MEASURE_EVENT,
					    timeline_intern(timeline, "ns"), .is_counted = true });
}
