#include "watch/push/push_queue.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"

/* Pyroscope refuses what is over an hour old, and clocks differ. */
#define OLDEST (SECOND * 55 * 60)
#define FIRST_PAUSE (500 * MILLISECOND)
#define LONGEST_PAUSE (60 * SECOND)
#define FAILURES_IN_A_ROW 8
/* Half of a tenant's default rate. */
#define BYTES_A_SECOND 2000000
/* So that a fast server is served by one connection, and not by one for each series. */
#define REQUEST_SPACING (3 * MILLISECOND)
/* However many series an outage has gathered, the server sees only so many retries. */
#define RETRY_SPACING (50 * MILLISECOND)
#define MOST_RETRIES (PUSH_MOST_REQUESTS / 2)

static struct parcel remove_parcel(struct series_queue *queue, size_t place)
{
	struct parcel *parcels = queue->parcels.items;
	struct parcel parcel = parcels[place];

	memmove(parcels + place, parcels + place + 1,
		(--queue->parcels.count - place) * sizeof(parcel));
	return parcel;
}

static void release(struct spool *spool, struct series_queue *queue, size_t place)
{
	struct parcel parcel = remove_parcel(queue, place);

	queue->bytes -= parcel.body.size;
	spool->counts.spooled_bytes -= parcel.body.size;
	spool->counts.spooled_samples -= parcel.samples;
	buffer_deinit(&parcel.body);
}

static void drop(struct spool *spool, struct series_queue *queue, size_t place,
		 enum drop_reason reason)
{
	const struct parcel *parcel = &queue->parcels.items[place];

	spool->counts.dropped_samples[reason] += parcel->samples;
	spool->counts.unconfirmed_samples += parcel->is_unconfirmed ? parcel->samples : 0;
	release(spool, queue, place);
	spool->on_drop(spool->context, queue->name, reason);
}

static void queue_destroy(struct series_queue *queue)
{
	vector_deinit(&queue->parcels);
	free(queue->name);
	free(queue);
}

void spool_deinit(struct spool *spool)
{
	vector_each(queue, &spool->queues) {
		vector_each(parcel, &(*queue)->parcels) {
			spool->counts.unconfirmed_samples +=
				parcel->is_unconfirmed ? parcel->samples : 0;
			buffer_deinit(&parcel->body);
		}
		queue_destroy(*queue);
	}
	vector_deinit(&spool->queues);
}

static struct series_queue *find_queue(struct spool *spool, const char *name)
{
	vector_each(queue, &spool->queues) {
		if (!strcmp((*queue)->name, name))
			return *queue;
	}
	struct series_queue *queue = NEW(struct series_queue);

	queue->name = string_copy(name);
	vector_push(&spool->queues, queue);
	return queue;
}

/* The place of the first parcel from before `time` that is not being sent; else their count. */
static size_t find_earlier(const struct series_queue *queue, uint64_t time)
{
	size_t place = queue->is_sending;

	while (place < queue->parcels.count && queue->parcels.items[place].time >= time)
		place++;
	return place;
}

/* The longest queue of those that fail, or else of all. */
static struct series_queue *choose_victim(const struct spool *spool, uint64_t latest)
{
	struct series_queue *victim = NULL;

	vector_each(each, &spool->queues) {
		struct series_queue *queue = *each;

		if (find_earlier(queue, latest) == queue->parcels.count)
			continue;
		if (!victim || (!queue->pause == !victim->pause ? queue->bytes > victim->bytes
								: queue->pause != 0))
			victim = queue;
	}
	return victim;
}

void spool_add(struct spool *spool, const char *series, struct parcel parcel)
{
	struct series_queue *queue = find_queue(spool, series);

	parcel.body.data = reallocate(parcel.body.data, parcel.body.capacity = parcel.body.size, 1);
	vector_push(&queue->parcels, parcel);
	queue->bytes += parcel.body.size;
	spool->counts.spooled_bytes += parcel.body.size;
	spool->counts.spooled_samples += parcel.samples;
	while (spool->counts.spooled_bytes > spool->size &&
	       (queue = choose_victim(spool, parcel.time)))
		drop(spool, queue, find_earlier(queue, parcel.time), DROP_SPOOL_FULL);
}

/* Drops what is too old, and forgets the series that have neither parcels nor a back-off. */
static void tidy(struct spool *spool, uint64_t now)
{
	size_t kept = 0;

	vector_each(each, &spool->queues) {
		struct series_queue *queue = *each;

		while (!queue->is_sending && queue->parcels.count &&
		       queue->parcels.items->time + OLDEST < now)
			drop(spool, queue, 0, DROP_TOO_OLD);
		if (queue->parcels.count || queue->next_attempt > now)
			spool->queues.items[kept++] = queue;
		else
			queue_destroy(queue);
	}
	spool->queues.count = kept;
}

static uint64_t due_time(const struct spool *spool, const struct series_queue *queue)
{
	if (queue->is_sending || !queue->parcels.count || spool->requests == PUSH_MOST_REQUESTS)
		return UINT64_MAX;
	if (!queue->pause)
		return spool->next_request;
	if (spool->retries == MOST_RETRIES)
		return UINT64_MAX;
	return MAX(MAX(spool->next_request, queue->next_attempt),
		   spool->is_hurried ? 0 : spool->next_retry);
}

struct series_queue *spool_begin_request(struct spool *spool, uint64_t now, uint64_t *due)
{
	struct series_queue *next = NULL;

	tidy(spool, now);
	*due = UINT64_MAX;
	vector_each(queue, &spool->queues) {
		uint64_t time = due_time(spool, *queue);

		*due = MIN(*due, time);
		if (time <= now && (!next || (*queue)->last_attempt < next->last_attempt))
			next = *queue;
	}
	if (!next)
		return NULL;
	next->is_sending = true;
	next->last_attempt = now;
	spool->requests++;
	spool->next_request =
		now +
		MAX(next->parcels.items->unpacked_size * SECOND / BYTES_A_SECOND, REQUEST_SPACING);
	if (next->pause) {
		spool->retries++;
		spool->next_retry = now + RETRY_SPACING;
	}
	return next;
}

/* The pause doubles, and is spread so that a fleet does not come back all at once. */
static void put_off(struct series_queue *queue, const struct push_result *result, uint64_t now)
{
	struct parcel *parcel = queue->parcels.items;

	queue->pause = MIN(MAX(2 * queue->pause, FIRST_PAUSE), LONGEST_PAUSE);
	queue->next_attempt = now + MAX(queue->pause - hash_mix(0, now) % (queue->pause / 2),
					result->retry_after);
	parcel->is_unconfirmed |= result->is_unconfirmed;
	/* The fault may be this parcel's own, so the others get their turn. */
	if (++parcel->failures % FAILURES_IN_A_ROW == 0)
		vector_push(&queue->parcels, remove_parcel(queue, 0));
}

void spool_end_request(struct spool *spool, struct series_queue *queue,
		       const struct push_result *result, uint64_t now)
{
	queue->is_sending = false;
	spool->requests--;
	spool->retries -= queue->pause != 0;
	if (result->outcome == PUSH_PUT_OFF) {
		spool->counts.retries++;
		put_off(queue, result, now);
		return;
	}
	queue->pause = 0;
	if (result->outcome == PUSH_REJECTED) {
		drop(spool, queue, 0, DROP_REJECTED);
		return;
	}
	spool->counts.sent++;
	spool->counts.sent_samples += queue->parcels.items->samples;
	release(spool, queue, 0);
}

void spool_hurry(struct spool *spool)
{
	spool->is_hurried = true;
	vector_each(queue, &spool->queues)
		(*queue)->next_attempt = 0;
}

bool spool_has_failures(const struct spool *spool)
{
	vector_each(queue, &spool->queues) {
		if ((*queue)->pause && (*queue)->parcels.count)
			return true;
	}
	return false;
}
