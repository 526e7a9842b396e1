#include "watch/push/push_thread.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/message.h"

#define LAST_CHANCE (3 * SECOND)
#define COMPLAINT_INTERVAL (600 * SECOND)

struct push_thread {
	const struct push_options *options;
	struct push_client *client;
	pthread_t id;
	pthread_mutex_t lock; /* guards the members below */
	uint64_t deadline;
	struct push_queue queue;
	struct push_result result; /* of the latest request */
	/* When to report failures again; 0 once they are reported to be over. */
	uint64_t next_reminder;
	uint64_t next_complaint[DROP_REASON_COUNT];
};

static void report_drop(void *context, const char *series_name, enum drop_reason reason)
{
	struct push_thread *thread = context;
	const char *const causes[DROP_REASON_COUNT] = {
		[DROP_QUEUE_FULL] =
			"the spool is full; raise --spool to last through longer outages",
		[DROP_TOO_OLD] = "it is nearly an hour old, which the server would refuse",
		[DROP_REJECTED] = thread->result.why,
	};
	uint64_t now = clock_now();

	if (now < thread->next_complaint[reason])
		return;
	thread->next_complaint[reason] = now + COMPLAINT_INTERVAL;
	message("a profile of %s for %s is dropped: %s", series_name, thread->options->url,
		causes[reason]);
}

void push_thread_send(struct push_thread *thread, const char *series_name,
		      struct queued_profile queued)
{
	pthread_mutex_lock(&thread->lock);
	push_queue_add(&thread->queue, series_name, queued);
	pthread_mutex_unlock(&thread->lock);
	push_client_wake(thread->client);
}

static void end_request(struct push_thread *thread, struct series_queue *series)
{
	enum push_outcome outcome = thread->result.outcome;
	uint64_t now = clock_now();

	push_queue_end_request(&thread->queue, series, &thread->result, now);
	if (outcome == PUSH_RETRY && now >= thread->next_reminder) {
		message("cannot push to %s for %s: %s; it is kept, and tried again",
			thread->options->url, series->name, thread->result.why);
		thread->next_reminder = now + COMPLAINT_INTERVAL;
	}
	if (outcome == PUSH_ACCEPTED && thread->next_reminder &&
	    !push_queue_has_failures(&thread->queue)) {
		message("pushing to %s works again", thread->options->url);
		thread->next_reminder = 0;
	}
}

static void *run(void *context)
{
	struct push_thread *thread = context;
	struct series_queue *series;

	pthread_mutex_lock(&thread->lock);
	while (clock_now() < thread->deadline) {
		uint64_t due;

		while ((series = push_queue_begin_request(&thread->queue, clock_now(), &due)))
			push_client_post(thread->client, &series->profiles.items->body, series);
		if (!thread->queue.requests && due > thread->deadline)
			break;
		due = MIN(due, thread->deadline);
		pthread_mutex_unlock(&thread->lock);
		push_client_wait(thread->client, due);
		pthread_mutex_lock(&thread->lock);
		while ((series = push_client_take(thread->client, &thread->result)))
			end_request(thread, series);
	}
	while ((series = push_client_abandon(thread->client, &thread->result)))
		push_queue_end_request(&thread->queue, series, &thread->result, clock_now());
	pthread_mutex_unlock(&thread->lock);
	return NULL;
}

struct error *push_thread_create(struct push_options *options, struct push_thread **thread)
{
	struct push_thread *own = NEW(struct push_thread);

	own->options = options;
	own->deadline = UINT64_MAX;
	own->queue = (struct push_queue){ options->spool_size, report_drop, .context = own };
	pthread_mutex_init(&own->lock, NULL);
	struct error *error = push_client_create(options, &own->client);
	int number = error ? 0 : pthread_create(&own->id, NULL, run, own);

	error = number ? error_system(number, "cannot start the thread that pushes") : error;
	if (error) {
		push_client_destroy(own->client);
		free(TAKE(own));
	}
	*thread = own;
	return error;
}

static void report_totals(const char *url, struct push_counts counts)
{
	uint64_t dropped = counts.queued_samples;

	if (dropped)
		message("%s had not taken %" PRIu64 " samples when the watch ended", url, dropped);
	for (size_t i = 0; i < DROP_REASON_COUNT; i++)
		dropped += counts.dropped_samples[i];
	message("pushed %" PRIu64 " samples, and dropped %" PRIu64, counts.sent_samples, dropped);
	if (counts.unconfirmed_samples)
		message("%" PRIu64 " of the dropped samples were sent but got no answer, so the "
			"server may have them",
			counts.unconfirmed_samples);
}

void push_thread_destroy(struct push_thread *thread)
{
	if (!thread)
		return;
	pthread_mutex_lock(&thread->lock);
	thread->deadline = clock_now() + LAST_CHANCE;
	push_queue_hurry(&thread->queue);
	pthread_mutex_unlock(&thread->lock);
	push_client_wake(thread->client);
	pthread_join(thread->id, NULL);
	push_queue_deinit(&thread->queue);
	report_totals(thread->options->url, thread->queue.counts);
	push_client_destroy(thread->client);
	free(thread);
}

struct push_counts push_thread_counts(struct push_thread *thread)
{
	pthread_mutex_lock(&thread->lock);
	struct push_counts counts = thread->queue.counts;

	pthread_mutex_unlock(&thread->lock);
	return counts;
}
