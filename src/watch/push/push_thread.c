#include "watch/push/push_thread.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/message.h"

#define LAST_CHANCE (3 * SECOND)
#define COMPLAINT_INTERVAL (600 * SECOND)

struct push_thread {
	const struct push_plan *plan;
	struct push_client *client;
	pthread_t thread;
	pthread_mutex_t lock; /* guards the members below */
	uint64_t deadline;
	struct push_queue push_queue;
	struct push_result result; /* of the latest request */
	/* When to report failures again; 0 once they are reported to be over. */
	uint64_t next_reminder;
	uint64_t next_complaint[DROP_REASON_COUNT];
};

static void tell_of_drop(void *context, const char *series, enum drop_reason reason)
{
	struct push_thread *push_thread = context;
	const char *const causes[DROP_REASON_COUNT] = {
		[DROP_SPOOL_FULL] =
			"the spool is full; raise --spool to last through longer outages",
		[DROP_TOO_OLD] = "it is nearly an hour old, which the server would refuse",
		[DROP_REJECTED] = push_thread->result.why,
	};
	uint64_t now = clock_now();

	if (now < push_thread->next_complaint[reason])
		return;
	push_thread->next_complaint[reason] = now + COMPLAINT_INTERVAL;
	message("a profile of %s for %s is dropped: %s", series, push_thread->plan->url,
		causes[reason]);
}

void push_thread_send(struct push_thread *push_thread, const char *series,
		      struct queued_profile queued)
{
	pthread_mutex_lock(&push_thread->lock);
	push_queue_add(&push_thread->push_queue, series, queued);
	pthread_mutex_unlock(&push_thread->lock);
	push_client_wake(push_thread->client);
}

static void end_request(struct push_thread *push_thread, struct series_queue *queue)
{
	enum push_outcome outcome = push_thread->result.outcome;
	uint64_t now = clock_now();

	push_queue_end_request(&push_thread->push_queue, queue, &push_thread->result, now);
	if (outcome == PUSH_PUT_OFF && now >= push_thread->next_reminder) {
		message("cannot push to %s for %s: %s; it is kept, and tried again",
			push_thread->plan->url, queue->name, push_thread->result.why);
		push_thread->next_reminder = now + COMPLAINT_INTERVAL;
	}
	if (outcome == PUSH_TAKEN && push_thread->next_reminder &&
	    !push_queue_has_failures(&push_thread->push_queue)) {
		message("pushing to %s works again", push_thread->plan->url);
		push_thread->next_reminder = 0;
	}
}

static void *run(void *context)
{
	struct push_thread *push_thread = context;
	struct series_queue *queue;

	pthread_mutex_lock(&push_thread->lock);
	while (clock_now() < push_thread->deadline) {
		uint64_t due;

		while ((queue = push_queue_begin_request(&push_thread->push_queue, clock_now(),
							 &due)))
			push_client_post(push_thread->client, &queue->profiles.items->body, queue);
		if (!push_thread->push_queue.requests && due > push_thread->deadline)
			break;
		due = MIN(due, push_thread->deadline);
		pthread_mutex_unlock(&push_thread->lock);
		push_client_wait(push_thread->client, due);
		pthread_mutex_lock(&push_thread->lock);
		while ((queue = push_client_take(push_thread->client, &push_thread->result)))
			end_request(push_thread, queue);
	}
	while ((queue = push_client_abandon(push_thread->client, &push_thread->result)))
		push_queue_end_request(&push_thread->push_queue, queue, &push_thread->result,
				       clock_now());
	pthread_mutex_unlock(&push_thread->lock);
	return NULL;
}

struct error *push_thread_create(struct push_plan *plan, struct push_thread **push_thread)
{
	struct push_thread *own = NEW(struct push_thread);

	own->plan = plan;
	own->deadline = UINT64_MAX;
	own->push_queue = (struct push_queue){ plan->spool_size, tell_of_drop, .context = own };
	pthread_mutex_init(&own->lock, NULL);
	struct error *error = push_client_create(plan, &own->client);
	int number = error ? 0 : pthread_create(&own->thread, NULL, run, own);

	error = number ? error_system(number, "cannot start the thread that pushes") : error;
	if (error) {
		push_client_destroy(own->client);
		free(TAKE(own));
	}
	*push_thread = own;
	return error;
}

static void tell_totals(const char *url, struct push_counts counts)
{
	uint64_t dropped = counts.spooled_samples;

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

void push_thread_destroy(struct push_thread *push_thread)
{
	if (!push_thread)
		return;
	pthread_mutex_lock(&push_thread->lock);
	push_thread->deadline = clock_now() + LAST_CHANCE;
	push_queue_hurry(&push_thread->push_queue);
	pthread_mutex_unlock(&push_thread->lock);
	push_client_wake(push_thread->client);
	pthread_join(push_thread->thread, NULL);
	push_queue_deinit(&push_thread->push_queue);
	tell_totals(push_thread->plan->url, push_thread->push_queue.counts);
	push_client_destroy(push_thread->client);
	free(push_thread);
}

struct push_counts push_thread_counts(struct push_thread *push_thread)
{
	pthread_mutex_lock(&push_thread->lock);
	struct push_counts counts = push_thread->push_queue.counts;

	pthread_mutex_unlock(&push_thread->lock);
	return counts;
}
