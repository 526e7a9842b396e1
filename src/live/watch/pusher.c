#include "live/watch/pusher.h"

#include "base/clock.h"
#include "formats/export/pprof.h"
#include "formats/protobuf.h"
#include "live/watch/services.h"

#define MOST_SAMPLES 16000
/* A profile may have 4 MiB, but one over the burst of 2 MB is refused for ever. Both count before
 * gzip. */
#define MOST_BYTES 1500000
/* Of a deeper stack, Pyroscope would drop the innermost frames. */
#define MOST_FRAMES 1000
/* So that the ring, when it is full, drops only what has been pushed. */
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

struct pusher {
	const struct push_plan *plan;
	struct ring *ring;
	struct courier *courier;
	struct services services;
	uint64_t pushed_until;
	uint64_t identified_until;
	uint64_t pushed_count; /* the ring's count of entries at the last push */
	struct parcel parcel;  /* that is being filled */
};

/* The samples of one service in one interval. */
struct series {
	struct timeline timeline; /* it borrows all but its input's times */
	struct timeline_input input;
	struct service service;
};

struct error *pusher_create(struct push_plan *plan, struct ring *ring, struct pusher **pusher)
{
	*pusher = NEW(struct pusher);
	**pusher = (struct pusher){ plan, ring, .pushed_until = ring->profile.start_time };
	services_init(&(*pusher)->services);
	return courier_create(plan, &(*pusher)->courier);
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

static void put_labels(const struct pusher *pusher, const struct series *series, struct buffer *out)
{
	const char *const labels[][2] = {
		{ "__name__", "process_cpu" },
		{ "service_name", strings_get(&pusher->services.texts, series->service.name) },
		{ "host", timeline_text(&series->timeline, series->input.host) },
		{ "container", strings_get(&pusher->services.texts, series->service.container) },
	};

	for (size_t i = 0; i < COUNT_OF(labels); i++) {
		if (*labels[i][1] && !is_given(&pusher->plan->labels, labels[i][0]))
			put_label(out, labels[i][0], strlen(labels[i][0]), labels[i][1]);
	}
	vector_each(label, &pusher->plan->labels)
		put_label(out, *label, strcspn(*label, "="), strchr(*label, '=') + 1);
}

static void close_parcel(struct pusher *pusher)
{
	if (pusher->parcel.samples)
		courier_send(pusher->courier, pusher->parcel);
	pusher->parcel = (struct parcel){ 0 };
}

static void send_part(struct pusher *pusher, struct series *series, struct timeline_sample *samples,
		      size_t count)
{
	struct parcel *parcel = &pusher->parcel;
	LOCAL_BUFFER(profile);
	LOCAL_BUFFER(sample);
	LOCAL_BUFFER(message);

	series->timeline.samples = (timeline_sample_vector){ samples, count, count };
	struct pprof_size size = pprof_encode(
		&series->timeline, (struct pprof_style){ .most_frames = MOST_FRAMES }, &profile);

	if (count > 1 && (size.samples > MOST_SAMPLES || size.bytes > MOST_BYTES)) {
		buffer_deinit(&profile);
		send_part(pusher, series, samples, count / 2);
		send_part(pusher, series, samples + count / 2, count - count / 2);
		return;
	}
	put_labels(pusher, series, &message);
	protobuf_put_part(&sample, SAMPLE_PROFILE, &profile);
	protobuf_put_part(&message, SERIES_SAMPLE, &sample);
	if (parcel->unpacked_size + size.bytes > MOST_BYTES)
		close_parcel(pusher);
	for (size_t i = 0; i < count; i++)
		parcel->samples += samples[i].count;
	parcel->time = pusher->pushed_until;
	parcel->unpacked_size += size.bytes + message.size;
	protobuf_put_part(&parcel->body, REQUEST_SERIES, &message);
	/* Profiles of one series at one time would be taken for copies. */
	series->input.start += MILLISECOND;
	series->input.end += MILLISECOND;
}

static int compare_services(const void *left, const void *right)
{
	const struct timeline_sample *a = left;
	const struct timeline_sample *b = right;

	return a->at.cpu != b->at.cpu ? COMPARE(a->at.cpu, b->at.cpu) : COMPARE(a->stack, b->stack);
}

static void push(struct pusher *pusher, uint64_t until)
{
	CLEANUP(excerpt_deinit) struct excerpt excerpt;
	CLEANUP(timeline_deinit) struct timeline timeline;

	excerpt_init(&excerpt, pusher->ring, pusher->pushed_until, until);
	excerpt_make_timeline(&excerpt, &timeline);
	struct timeline_sample *samples = timeline.samples.items;

	/* A push has no use for CPUs or threads. The service takes the place of the one, and the
	 * others merge. */
	vector_each(sample, &timeline.samples) {
		const struct timeline_thread *thread = &timeline.threads.items[sample->at.thread];

		sample->at = (struct moment){ .cpu = services_find(
						      &pusher->services, thread->pid,
						      timeline_text(&timeline, thread->name),
						      pusher->plan->service) };
	}
	vector_sort(&timeline.samples, compare_services);
	for (size_t first = 0, end = 0; first < timeline.samples.count; first = end) {
		struct series series = { timeline, *timeline.inputs.items,
					 pusher->services.all.items[samples[first].at.cpu] };

		while (end < timeline.samples.count && samples[end].at.cpu == samples[first].at.cpu)
			end++;
		series.timeline.inputs.items = &series.input;
		send_part(pusher, &series, samples + first, end - first);
	}
	close_parcel(pusher);
	pusher->pushed_count = pusher->ring->entry_count;
	services_deinit(&pusher->services);
	services_init(&pusher->services);
	pusher->pushed_until = pusher->identified_until = until;
}

/* While the processes are most likely to be there still. */
static void identify_latest(struct pusher *pusher, uint64_t now)
{
	const struct profile *profile = &pusher->ring->profile;
	const sample_vector *samples = &pusher->ring->window.samples;

	for (size_t i = samples->count;
	     i-- && samples->items[i].time + RING_DELAY >= pusher->identified_until;) {
		const struct thread *thread = &profile->threads.items[samples->items[i].thread];

		services_find(&pusher->services, thread->pid, profile_text(profile, thread->name),
			      pusher->plan->service);
	}
	pusher->identified_until = now;
}

void pusher_step(struct pusher *pusher, uint64_t now)
{
	if (!pusher)
		return;
	if (now >= pusher->pushed_until + pusher->plan->interval ||
	    pusher->ring->entry_count > pusher->pushed_count + MOST_UNPUSHED)
		push(pusher, now - RING_DELAY);
	identify_latest(pusher, now);
}

void pusher_destroy(struct pusher *pusher)
{
	if (!pusher)
		return;
	if (pusher->courier)
		push(pusher, clock_now());
	courier_destroy(pusher->courier);
	services_deinit(&pusher->services);
	free(pusher);
}

uint64_t pusher_needs_from(const struct pusher *pusher)
{
	return pusher ? pusher->pushed_until : UINT64_MAX;
}

struct push_counts pusher_counts(struct pusher *pusher)
{
	return courier_counts(pusher->courier);
}
