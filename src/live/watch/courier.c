#include "live/watch/courier.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/message.h"

/* Pyroscope refuses what is over an hour old, and clocks differ. */
#define OLDEST (SECOND * 55 * 60)
#define FIRST_PAUSE (500 * MILLISECOND)
#define LONGEST_PAUSE (60 * SECOND)
#define FAILURES_IN_A_ROW 8
#define LAST_CHANCE (3 * SECOND)
/* Half of a tenant's default rate. */
#define BYTES_A_SECOND 2000000
#define COMPLAINT_INTERVAL (600 * SECOND)

struct courier {
	const struct push_plan *plan;
	struct push_client *client;
	pthread_t thread;
	_Atomic uint64_t deadline;
	pthread_mutex_t lock; /* over the rest */
	pthread_cond_t changed;
	VECTOR(struct parcel) spool; /* from `first` on */
	size_t first;
	struct push_counts counts;
	uint64_t next_attempt;
	uint64_t pause; /* 0 while all is well */
	uint64_t next_complaint[DROP_REASON_COUNT];
};

static struct parcel take_oldest(struct courier *courier)
{
	struct parcel parcel = courier->spool.items[courier->first++];

	courier->counts.spooled_bytes -= parcel.body.size;
	if (2 * courier->first >= courier->spool.count) {
		courier->spool.count -= courier->first;
		memmove(courier->spool.items, courier->spool.items + courier->first,
			courier->spool.count * sizeof(parcel));
		courier->first = 0;
	}
	return parcel;
}

static void drop(struct courier *courier, struct parcel parcel, enum drop_reason reason,
		 const char *why)
{
	uint64_t now = clock_now();

	courier->counts.dropped_samples[reason] += parcel.samples;
	buffer_deinit(&parcel.body);
	if (now < courier->next_complaint[reason])
		return;
	courier->next_complaint[reason] = now + COMPLAINT_INTERVAL;
	message("a profile for %s is dropped: %s", courier->plan->url, why);
}

void courier_send(struct courier *courier, struct parcel parcel)
{
	parcel.body.data = reallocate(parcel.body.data, parcel.body.capacity = parcel.body.size, 1);
	pthread_mutex_lock(&courier->lock);
	vector_push(&courier->spool, parcel);
	courier->counts.spooled_bytes += parcel.body.size;
	while (courier->counts.spooled_bytes > courier->plan->spool_size &&
	       courier->spool.count > courier->first + 1)
		drop(courier, take_oldest(courier), DROP_SPOOL_FULL,
		     "the spool is full; raise --spool to last through longer outages");
	pthread_cond_signal(&courier->changed);
	pthread_mutex_unlock(&courier->lock);
}

/* The pause doubles, and is spread so that a fleet does not come back all at once. */
static void put_off(struct courier *courier, const struct push_result *result)
{
	uint64_t now = clock_now();

	if (!courier->pause && now < courier->deadline)
		message("cannot push to %s: %s; it is kept, and tried again", courier->plan->url,
			result->why);
	courier->counts.retries++;
	courier->pause = MIN(MAX(2 * courier->pause, FIRST_PAUSE), LONGEST_PAUSE);
	courier->next_attempt = now + MAX(courier->pause - hash_mix(0, now) % (courier->pause / 2),
					  result->retry_after);
}

/* Returns whether the parcel is out of hand. The lock is let go meanwhile. */
static bool deliver(struct courier *courier, struct parcel *parcel)
{
	if (parcel->time + OLDEST < clock_now()) {
		drop(courier, *parcel, DROP_TOO_OLD,
		     "it is nearly an hour old, which the server would refuse");
		return true;
	}
	pthread_mutex_unlock(&courier->lock);
	struct push_result result = push_client_post(courier->client, &parcel->body);

	pthread_mutex_lock(&courier->lock);
	if (result.outcome == PUSH_PUT_OFF) {
		put_off(courier, &result);
		if (++parcel->failures % FAILURES_IN_A_ROW)
			return false;
		/* The fault may be this parcel's own, so the others get their turn. */
		courier->counts.spooled_bytes += parcel->body.size;
		vector_push(&courier->spool, *parcel);
		return true;
	}
	if (courier->pause)
		message("pushing to %s works again", courier->plan->url);
	courier->pause = 0;
	courier->next_attempt = clock_now() + parcel->unpacked_size * SECOND / BYTES_A_SECOND;
	if (result.outcome == PUSH_REJECTED) {
		drop(courier, *parcel, DROP_REJECTED, result.why);
		return true;
	}
	courier->counts.sent++;
	courier->counts.sent_samples += parcel->samples;
	buffer_deinit(&parcel->body);
	return true;
}

static void sleep_until(struct courier *courier, uint64_t time)
{
	struct timespec until = clock_deadline(time);

	pthread_cond_clockwait(&courier->changed, &courier->lock, CLOCK_MONOTONIC, &until);
}

/* The parcel in hand is outside the spool's bound, so it cannot be dropped while it is being sent.
 */
static void *run(void *context)
{
	struct courier *courier = context;
	struct parcel parcel = { 0 };

	pthread_mutex_lock(&courier->lock);
	while (clock_now() < courier->deadline) {
		bool has_work = parcel.samples || courier->spool.count;

		if (courier->deadline < UINT64_MAX &&
		    (!has_work || courier->next_attempt > courier->deadline))
			break;
		if (!has_work || clock_now() < courier->next_attempt) {
			sleep_until(courier,
				    has_work ? courier->next_attempt : clock_now() + OLDEST);
			continue;
		}
		parcel = parcel.samples ? parcel : take_oldest(courier);
		if (deliver(courier, &parcel))
			parcel = (struct parcel){ 0 };
	}
	if (parcel.samples)
		vector_push(&courier->spool, parcel);
	pthread_mutex_unlock(&courier->lock);
	return NULL;
}

struct error *courier_create(struct push_plan *plan, struct courier **courier)
{
	struct courier *own = NEW(struct courier);

	own->plan = plan;
	own->deadline = UINT64_MAX;
	pthread_mutex_init(&own->lock, NULL);
	pthread_cond_init(&own->changed, NULL);
	struct error *error = push_client_create(plan, &own->deadline, &own->client);
	int number = error ? 0 : pthread_create(&own->thread, NULL, run, own);

	error = number ? error_system(number, "cannot start the thread that pushes") : error;
	if (error) {
		push_client_destroy(own->client);
		free(TAKE(own));
	}
	*courier = own;
	return error;
}

void courier_destroy(struct courier *courier)
{
	uint64_t lost = 0;

	if (!courier)
		return;
	pthread_mutex_lock(&courier->lock);
	courier->deadline = clock_now() + LAST_CHANCE;
	courier->next_attempt = courier->pause ? 0 : courier->next_attempt;
	pthread_cond_signal(&courier->changed);
	pthread_mutex_unlock(&courier->lock);
	pthread_join(courier->thread, NULL);
	for (size_t i = courier->first; i < courier->spool.count; i++) {
		lost += courier->spool.items[i].samples;
		buffer_deinit(&courier->spool.items[i].body);
	}
	if (lost)
		message("%s had not taken %" PRIu64 " samples when the watch ended",
			courier->plan->url, lost);
	for (size_t i = 0; i < DROP_REASON_COUNT; i++)
		lost += courier->counts.dropped_samples[i];
	message("pushed %" PRIu64 " samples, and dropped %" PRIu64, courier->counts.sent_samples,
		lost);
	push_client_destroy(courier->client);
	vector_deinit(&courier->spool);
	free(courier);
}

struct push_counts courier_counts(struct courier *courier)
{
	pthread_mutex_lock(&courier->lock);
	struct push_counts counts = courier->counts;

	pthread_mutex_unlock(&courier->lock);
	return counts;
}
