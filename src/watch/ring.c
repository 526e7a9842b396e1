#include "watch/ring.h"

#include "analysis/timeline/builder.h"
#include "base/clock.h"
#include "model/not_sampled.h"

#define NAMES_TIMEOUT (200 * MILLISECOND)

void ring_init(struct ring *ring)
{
	*ring = (struct ring){ 0 };
	profile_init(&ring->profile);
	vector_push(&ring->marks, { 0 });
}

void ring_deinit(struct ring *ring)
{
	capture_destroy(TAKE(ring->capture));
	vector_deinit(&ring->window.samples);
	vector_deinit(&ring->marks);
	profile_deinit(&ring->profile);
}

static void accept_sample(void *context, const struct sample *sample)
{
	struct ring *ring = context;

	if (!ring->profile.threads.items[sample->thread].tid)
		return;
	sample_window_add(&ring->window, sample);
	ring->entry_count++;
	if (sample_is_not_sampled(&ring->profile, sample))
		ring->not_sampled_count += sample->count;
	else
		ring->sample_count += sample->count;
	ring->cut_count += sample->cut ? sample->count : 0;
}

struct sample_sink ring_sink(struct ring *ring)
{
	return (struct sample_sink){ .accept = accept_sample, .context = ring };
}

static void mark_losses(struct ring *ring, uint64_t from)
{
	struct loss_mark mark = { .time = ring->profile.end_time };

	memcpy(mark.losses, ring->profile.losses, sizeof(mark.losses));
	if (memcmp(mark.losses, vector_last(&ring->marks).losses, sizeof(mark.losses)) != 0)
		vector_push(&ring->marks, mark);
	while (ring->marks.count > 1 && ring->marks.items[1].time < from)
		memmove(ring->marks.items, ring->marks.items + 1,
			--ring->marks.count * sizeof(mark));
}

static void list_roots(void *context, const struct id_visitor *visitor)
{
	struct ring *ring = context;

	sample_window_visit_ids(&ring->window, visitor);
	capture_visit_ids(ring->capture, visitor);
}

void ring_tidy(struct ring *ring, uint64_t from)
{
	capture_refresh(ring->capture);
	mark_losses(ring, from);
	if (sample_window_trim(&ring->window, from))
		from = ring->window.samples.items->time;
	ring->whole_from = MAX(ring->whole_from, from);
	collector_step(&ring->collector, &ring->profile, 0, list_roots, ring);
}

void excerpt_init(struct excerpt *excerpt, struct ring *ring, uint64_t from, uint64_t until)
{
	capture_await_symbols(ring->capture, NAMES_TIMEOUT);
	*excerpt = (struct excerpt){ .profile = ring->profile };
	struct profile *profile = &excerpt->profile;
	const struct loss_mark *mark = vector_floor(&ring->marks, from);

	profile->start_time =
		MIN(MAX(from, MAX(ring->profile.start_time, ring->whole_from)), until);
	profile->end_time = until;
	profile->clock_offset = (int64_t)date_of(0);
	memset(&profile->metadata, 0, sizeof(profile->metadata));
	vector_each(entry, &ring->profile.metadata)
		vector_push(&profile->metadata, *entry);
	for (int loss = 0; mark && loss < LOSS_COUNT; loss++)
		profile->losses[loss] -= MIN(profile->losses[loss], mark->losses[loss]);
	vector_each(sample, &ring->window.samples) {
		if (sample->time >= from && sample->time < until)
			vector_push(&excerpt->window.samples, *sample);
	}
}

void excerpt_deinit(struct excerpt *excerpt)
{
	vector_deinit(&excerpt->profile.metadata);
	vector_deinit(&excerpt->window.samples);
}

void excerpt_set_metadata(struct excerpt *excerpt, struct ring *ring, const char *key,
			  const char *value)
{
	struct metadata_entry fresh = { strings_intern(&ring->profile.strings, key),
					strings_intern(&ring->profile.strings, value) };

	excerpt->profile.strings = ring->profile.strings;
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
	const struct loaded_input loaded_input = { .profile = &excerpt->profile,
						   .samples = excerpt->window.samples };

	timeline_init(timeline);
	timeline_add(timeline, "", &loaded_input,
		     (struct timeline_choices){ &none, .shows_inlined = true });
	timeline_finish(timeline);
	intern_table_deinit(&timeline->measures);
	timeline_intern_measure(timeline,
				(struct measure){ timeline_intern(timeline, "cpu"), MEASURE_EVENT,
						  timeline_intern(timeline, "ns"), true });
}
