#include "watch/push/push_queue.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"

/* Pyroscope refuses what is over an hour old, and clocks differ. */
#define OLDEST (SECOND * 55 * 60)
#define FIRST_BACKOFF (500 * MILLISECOND)
#define LONGEST_BACKOFF (60 * SECOND)
#define FAILURES_IN_A_ROW 8
/* Half of a Pyroscope tenant's default rate limit. */
#define BYTES_A_SECOND 2000000
/* So that a fast server is served by one connection, and not by one for each series. */
#define REQUEST_SPACING (3 * MILLISECOND)
/* However many series an outage has queued, the server sees only so many retries. */
#define RETRY_SPACING (50 * MILLISECOND)
#define MOST_RETRIES (PUSH_MOST_REQUESTS / 2)

static struct queued_profile remove_profile(struct series_queue *series, size_t place)
{
	struct queued_profile *profiles = series->profiles.items;
	struct queued_profile queued = profiles[place];

	memmove(profiles + place, profiles + place + 1,
		(--series->profiles.count - place) * sizeof(queued));
	return queued;
}

static void release(struct push_queue *queue, struct series_queue *series, size_t place)
{
	struct queued_profile queued = remove_profile(series, place);

	series->bytes -= queued.body.size;
	queue->counts.queued_bytes -= queued.body.size;
	queue->counts.queued_samples -= queued.samples;
	buffer_deinit(&queued.body);
}

static void drop(struct push_queue *queue, struct series_queue *series, size_t place,
		 enum drop_reason reason)
{
	const struct queued_profile *queued = &series->profiles.items[place];

	queue->counts.dropped_samples[reason] += queued->samples;
	queue->counts.unconfirmed_samples += queued->is_unconfirmed ? queued->samples : 0;
	release(queue, series, place);
	queue->on_drop(queue->context, series->name, reason);
}

static void series_destroy(struct series_queue *series)
{
	vector_deinit(&series->profiles);
	free(series->name);
	free(series);
}

void push_queue_deinit(struct push_queue *queue)
{
	vector_each(series, &queue->queues) {
		vector_each(queued, &(*series)->profiles) {
			queue->counts.unconfirmed_samples +=
				queued->is_unconfirmed ? queued->samples : 0;
			buffer_deinit(&queued->body);
		}
		series_destroy(*series);
	}
	vector_deinit(&queue->queues);
}

static struct series_queue *find_series(struct push_queue *queue, const char *name)
{
	vector_each(series, &queue->queues) {
		if (!strcmp((*series)->name, name))
			return *series;
	}
	struct series_queue *series = NEW(struct series_queue);

	series->name = string_copy(name);
	vector_push(&queue->queues, series);
	return series;
}

/* The index of the first profile from before `time` that is not in flight; else their count. */
static size_t find_earlier(const struct series_queue *series, uint64_t time)
{
	size_t place = series->is_sending;

	while (place < series->profiles.count && series->profiles.items[place].time >= time)
		place++;
	return place;
}

/* The series to drop a profile from: the largest failing one, or else the largest of all. */
static struct series_queue *choose_victim(const struct push_queue *queue, uint64_t latest)
{
	struct series_queue *victim = NULL;

	vector_each(each, &queue->queues) {
		struct series_queue *series = *each;

		if (find_earlier(series, latest) == series->profiles.count)
			continue;
		if (!victim || (!series->backoff == !victim->backoff ? series->bytes > victim->bytes
								     : series->backoff != 0))
			victim = series;
	}
	return victim;
}

void push_queue_add(struct push_queue *queue, const char *name, struct queued_profile queued)
{
	struct series_queue *series = find_series(queue, name);

	queued.body.data = reallocate(queued.body.data, queued.body.capacity = queued.body.size, 1);
	vector_push(&series->profiles, queued);
	series->bytes += queued.body.size;
	queue->counts.queued_bytes += queued.body.size;
	queue->counts.queued_samples += queued.samples;
	while (queue->counts.queued_bytes > queue->size &&
	       (series = choose_victim(queue, queued.time)))
		drop(queue, series, find_earlier(series, queued.time), DROP_QUEUE_FULL);
}

/* Drops profiles that are too old, and forgets the series that have no profile and no back-off. */
static void expire(struct push_queue *queue, uint64_t now)
{
	size_t kept = 0;

	vector_each(each, &queue->queues) {
		struct series_queue *series = *each;

		while (!series->is_sending && series->profiles.count &&
		       series->profiles.items->time + OLDEST < now)
			drop(queue, series, 0, DROP_TOO_OLD);
		if (series->profiles.count || series->next_attempt > now)
			queue->queues.items[kept++] = series;
		else
			series_destroy(series);
	}
	queue->queues.count = kept;
}

static uint64_t due_time(const struct push_queue *queue, const struct series_queue *series)
{
	if (series->is_sending || !series->profiles.count || queue->requests == PUSH_MOST_REQUESTS)
		return UINT64_MAX;
	if (!series->backoff)
		return queue->next_request;
	if (queue->retries == MOST_RETRIES)
		return UINT64_MAX;
	return MAX(MAX(queue->next_request, series->next_attempt),
		   queue->is_hurried ? 0 : queue->next_retry);
}

struct series_queue *push_queue_begin_request(struct push_queue *queue, uint64_t now, uint64_t *due)
{
	struct series_queue *next = NULL;

	expire(queue, now);
	*due = UINT64_MAX;
	vector_each(series, &queue->queues) {
		uint64_t time = due_time(queue, *series);

		*due = MIN(*due, time);
		if (time <= now && (!next || (*series)->last_attempt < next->last_attempt))
			next = *series;
	}
	if (!next)
		return NULL;
	next->is_sending = true;
	next->last_attempt = now;
	queue->requests++;
	queue->next_request =
		now +
		MAX(next->profiles.items->unpacked_size * SECOND / BYTES_A_SECOND, REQUEST_SPACING);
	if (next->backoff) {
		queue->retries++;
		queue->next_retry = now + RETRY_SPACING;
	}
	return next;
}

/* Exponential back-off, with jitter so that a fleet does not come back all at once. */
static void back_off(struct series_queue *series, const struct push_result *result, uint64_t now)
{
	struct queued_profile *queued = series->profiles.items;

	series->backoff = MIN(MAX(2 * series->backoff, FIRST_BACKOFF), LONGEST_BACKOFF);
	series->next_attempt = now + MAX(series->backoff - hash_mix(0, now) % (series->backoff / 2),
					 result->retry_after);
	queued->is_unconfirmed |= result->is_unconfirmed;
	/* The fault may be this profile's own, so the others get their turn. */
	if (++queued->failures % FAILURES_IN_A_ROW == 0)
		vector_push(&series->profiles, remove_profile(series, 0));
}

void push_queue_end_request(struct push_queue *queue, struct series_queue *series,
			    const struct push_result *result, uint64_t now)
{
	series->is_sending = false;
	queue->requests--;
	queue->retries -= series->backoff != 0;
	if (result->outcome == PUSH_RETRY) {
		queue->counts.retries++;
		back_off(series, result, now);
		return;
	}
	series->backoff = 0;
	if (result->outcome == PUSH_REJECTED) {
		drop(queue, series, 0, DROP_REJECTED);
		return;
	}
	queue->counts.sent++;
	queue->counts.sent_samples += series->profiles.items->samples;
	release(queue, series, 0);
}

void push_queue_hurry(struct push_queue *queue)
{
	queue->is_hurried = true;
	vector_each(series, &queue->queues)
		(*series)->next_attempt = 0;
}

bool push_queue_has_failures(const struct push_queue *queue)
{
	vector_each(series, &queue->queues) {
		if ((*series)->backoff && (*series)->profiles.count)
			return true;
	}
	return false;
}
