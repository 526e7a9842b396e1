#include "watch/push/push_intervals.h"

#include "base/clock.h"
#include "formats/pprof/protobuf.h"
#include "watch/excerpt.h"
#include "watch/services.h"
#include "watch/store_profile.h"

/* Pushes early at this many samples, so that a full flight recorder drops only pushed ones. */
#define MOST_UNPUSHED 200000

/* The numbers of the fields in push.proto. */
enum {
	REQUEST_SERIES = 1,
	SERIES_LABEL = 1,
	SERIES_SAMPLE = 2,
	LABEL_NAME = 1,
	LABEL_VALUE = 2,
	SAMPLE_PROFILE = 1,
};

struct push_intervals {
	const struct push_options *options;
	struct flight_recorder *recorder;
	struct push_thread *push_thread;
	struct services services;
	uint64_t pushed_until;
	uint64_t identified_until;
	uint64_t pushed_count; /* the recorder's entry_count at the last push */
};

/* The samples of one service in one interval. */
struct series {
	struct push_intervals *intervals;
	struct timeline *timeline;
	struct service service;
};

struct error *push_intervals_create(struct push_options *options, struct flight_recorder *recorder,
				    struct push_intervals **intervals)
{
	*intervals = NEW(struct push_intervals);
	**intervals = (struct push_intervals){ options, recorder,
					       .pushed_until = recorder->profile.start_time };
	services_init(&(*intervals)->services);
	return push_thread_create(options, &(*intervals)->push_thread);
}

static void put_label(struct buffer *series, const char *name, size_t name_length,
		      const char *value)
{
	LOCAL_BUFFER(label);

	protobuf_put_bytes(&label, LABEL_NAME, name, name_length);
	protobuf_put_text(&label, LABEL_VALUE, value);
	protobuf_put_part(series, SERIES_LABEL, &label);
}

static bool is_given(const text_vector *labels, const char *name)
{
	vector_each(label, labels) {
		if (strcspn(*label, "=") == strlen(name) && !strncmp(*label, name, strlen(name)))
			return true;
	}
	return false;
}

static void put_labels(const struct series *series, struct buffer *out)
{
	const struct push_intervals *intervals = series->intervals;
	const char *const labels[][2] = {
		{ "__name__", "process_cpu" },
		{ "service_name", strings_get(&intervals->services.texts, series->service.name) },
		{ "host", timeline_text(series->timeline, series->timeline->inputs.items->host) },
		{ "container", strings_get(&intervals->services.texts, series->service.container) },
	};

	for (size_t i = 0; i < COUNT_OF(labels); i++) {
		if (*labels[i][1] && !is_given(&intervals->options->labels, labels[i][0]))
			put_label(out, labels[i][0], strlen(labels[i][0]), labels[i][1]);
	}
	vector_each(label, &intervals->options->labels)
		put_label(out, *label, strcspn(*label, "="), strchr(*label, '=') + 1);
}

/*
 * Pyroscope accepts or refuses each profile of a request, but gives one answer for them all. So
 * only a request of one profile tells what was stored.
 */
static void send_part(void *context, struct store_profile *part)
{
	const struct series *series = context;
	const struct strings *texts = &series->intervals->services.texts;
	AUTO_FREE char *name = string_format("%s%s%s", strings_get(texts, series->service.name),
					     series->service.container ? " in " : "",
					     strings_get(texts, series->service.container));
	struct queued_profile queued = { .time = series->intervals->pushed_until,
					 .samples = part->samples };
	LOCAL_BUFFER(sample);
	LOCAL_BUFFER(message);

	put_labels(series, &message);
	queued.unpacked_size = part->unpacked_size + message.size;
	protobuf_put_part(&sample, SAMPLE_PROFILE, &part->pprof);
	protobuf_put_part(&message, SERIES_SAMPLE, &sample);
	protobuf_put_part(&queued.body, REQUEST_SERIES, &message);
	push_thread_send(series->intervals->push_thread, name, queued);
}

static int compare_services(const void *left, const void *right)
{
	const struct timeline_sample *a = left;
	const struct timeline_sample *b = right;

	return COMPARE(a->at.cpu, b->at.cpu);
}

static void push(struct push_intervals *intervals, uint64_t until)
{
	CLEANUP(excerpt_deinit) struct excerpt excerpt;
	CLEANUP(timeline_deinit) struct timeline timeline;

	excerpt_init(&excerpt, intervals->recorder, intervals->pushed_until, until);
	excerpt_make_timeline(&excerpt, &timeline);
	struct timeline_sample *samples = timeline.samples.items;

	/* A push has no use for a sample's CPU, so that member holds the service's index. */
	vector_each(sample, &timeline.samples) {
		const struct timeline_thread *thread = &timeline.threads.items[sample->at.thread];

		sample->at.cpu = services_find(&intervals->services, thread->pid,
					       timeline_text(&timeline, thread->name),
					       intervals->options->service);
	}
	vector_sort(&timeline.samples, compare_services);
	for (size_t first = 0, end = 0; first < timeline.samples.count; first = end) {
		struct series series = { intervals, &timeline,
					 intervals->services.all.items[samples[first].at.cpu] };

		while (end < timeline.samples.count && samples[end].at.cpu == samples[first].at.cpu)
			end++;
		store_profile_split(&timeline, samples + first, end - first, send_part, &series);
	}
	intervals->pushed_count = intervals->recorder->entry_count;
	services_deinit(&intervals->services);
	services_init(&intervals->services);
	intervals->pushed_until = intervals->identified_until = until;
}

/* Looks up the services of the newest samples now, while their processes are likely to live. */
static void identify_latest(struct push_intervals *intervals, uint64_t now)
{
	const struct profile *profile = &intervals->recorder->profile;
	const sample_vector *samples = &intervals->recorder->window.samples;

	for (size_t i = samples->count;
	     i-- && samples->items[i].time + SAMPLE_DELAY >= intervals->identified_until;) {
		const struct thread *thread = &profile->threads.items[samples->items[i].thread];

		services_find(&intervals->services, thread->pid,
			      profile_text(profile, thread->name), intervals->options->service);
	}
	intervals->identified_until = now;
}

void push_intervals_step(struct push_intervals *intervals, uint64_t now)
{
	if (!intervals)
		return;
	if (now >= intervals->pushed_until + intervals->options->interval ||
	    intervals->recorder->entry_count > intervals->pushed_count + MOST_UNPUSHED)
		push(intervals, now - SAMPLE_DELAY);
	identify_latest(intervals, now);
}

void push_intervals_destroy(struct push_intervals *intervals)
{
	if (!intervals)
		return;
	if (intervals->push_thread)
		push(intervals, clock_now());
	push_thread_destroy(intervals->push_thread);
	services_deinit(&intervals->services);
	free(intervals);
}

uint64_t push_intervals_needs_from(const struct push_intervals *intervals)
{
	return intervals ? intervals->pushed_until : UINT64_MAX;
}

struct push_counts push_intervals_counts(struct push_intervals *intervals)
{
	return push_thread_counts(intervals->push_thread);
}
