#include "watch/push/push_thread.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/message.h"

#define LAST_CHANCE (3 * SECOND)
#define COMPLAINT_INTERVAL (600 * SECOND)

struct courier {
	const struct push_plan *plan;
	struct push_client *client;
	pthread_t thread;
	pthread_mutex_t lock; /* over the rest */
	uint64_t deadline;
	struct spool spool;
	struct push_result result; /* the latest */
	uint64_t next_reminder;	   /* of failures; 0 once they are said to be over */
	uint64_t next_complaint[DROP_REASON_COUNT];
};

static void tell_of_drop(void *context, const char *series, enum drop_reason reason)
{
	struct courier *courier = context;
	const char *const causes[DROP_REASON_COUNT] = {
		[DROP_SPOOL_FULL] =
			"the spool is full; raise --spool to last through longer outages",
		[DROP_TOO_OLD] = "it is nearly an hour old, which the server would refuse",
		[DROP_REJECTED] = courier->result.why,
	};
	uint64_t now = clock_now();

	if (now < courier->next_complaint[reason])
		return;
	courier->next_complaint[reason] = now + COMPLAINT_INTERVAL;
	message("a profile of %s for %s is dropped: %s", series, courier->plan->url,
		causes[reason]);
}

void courier_send(struct courier *courier, const char *series, struct parcel parcel)
{
	pthread_mutex_lock(&courier->lock);
	spool_add(&courier->spool, series, parcel);
	pthread_mutex_unlock(&courier->lock);
	push_client_wake(courier->client);
}

static void end_request(struct courier *courier, struct series_queue *queue)
{
	enum push_outcome outcome = courier->result.outcome;
	uint64_t now = clock_now();

	spool_end_request(&courier->spool, queue, &courier->result, now);
	if (outcome == PUSH_PUT_OFF && now >= courier->next_reminder) {
		message("cannot push to %s for %s: %s; it is kept, and tried again",
			courier->plan->url, queue->name, courier->result.why);
		courier->next_reminder = now + COMPLAINT_INTERVAL;
	}
	if (outcome == PUSH_TAKEN && courier->next_reminder &&
	    !spool_has_failures(&courier->spool)) {
		message("pushing to %s works again", courier->plan->url);
		courier->next_reminder = 0;
	}
}

static void *run(void *context)
{
	struct courier *courier = context;
	struct series_queue *queue;

	pthread_mutex_lock(&courier->lock);
	while (clock_now() < courier->deadline) {
		uint64_t due;

		while ((queue = spool_begin_request(&courier->spool, clock_now(), &due)))
			push_client_post(courier->client, &queue->parcels.items->body, queue);
		if (!courier->spool.requests && due > courier->deadline)
			break;
		due = MIN(due, courier->deadline);
		pthread_mutex_unlock(&courier->lock);
		push_client_wait(courier->client, due);
		pthread_mutex_lock(&courier->lock);
		while ((queue = push_client_take(courier->client, &courier->result)))
			end_request(courier, queue);
	}
	while ((queue = push_client_abandon(courier->client, &courier->result)))
		spool_end_request(&courier->spool, queue, &courier->result, clock_now());
	pthread_mutex_unlock(&courier->lock);
	return NULL;
}

struct error *courier_create(struct push_plan *plan, struct courier **courier)
{
	struct courier *own = NEW(struct courier);

	own->plan = plan;
	own->deadline = UINT64_MAX;
	own->spool = (struct spool){ plan->spool_size, tell_of_drop, .context = own };
	pthread_mutex_init(&own->lock, NULL);
	struct error *error = push_client_create(plan, &own->client);
	int number = error ? 0 : pthread_create(&own->thread, NULL, run, own);

	error = number ? error_system(number, "cannot start the thread that pushes") : error;
	if (error) {
		push_client_destroy(own->client);
		free(TAKE(own));
	}
	*courier = own;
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

void courier_destroy(struct courier *courier)
{
	if (!courier)
		return;
	pthread_mutex_lock(&courier->lock);
	courier->deadline = clock_now() + LAST_CHANCE;
	spool_hurry(&courier->spool);
	pthread_mutex_unlock(&courier->lock);
	push_client_wake(courier->client);
	pthread_join(courier->thread, NULL);
	spool_deinit(&courier->spool);
	tell_totals(courier->plan->url, courier->spool.counts);
	push_client_destroy(courier->client);
	free(courier);
}

struct push_counts courier_counts(struct courier *courier)
{
	pthread_mutex_lock(&courier->lock);
	struct push_counts counts = courier->spool.counts;

	pthread_mutex_unlock(&courier->lock);
	return counts;
}
