#include "watch/push/push_queue.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"

/* Pyroscope refuses what is over an hour old, and clocks differ. */
#define OLDEST (SECOND * 55 * 60)
#define FIRST_PAUSE (500 * MILLISECOND)
#define LONGEST_PAUSE (60 * SECOND)
#define FAILURES_IN_A_ROW 8
/* Half of a Pyroscope tenant's default rate limit. */
#define BYTES_A_SECOND 2000000
/* So that a fast server is served by one connection, and not by one for each series. */
#define REQUEST_SPACING (3 * MILLISECOND)
/* However many series an outage has queued, the server sees only so many retries. */
#define RETRY_SPACING (50 * MILLISECOND)
#define MOST_RETRIES (PUSH_MOST_REQUESTS / 2)

static struct queued_profile remove_profile(struct series_queue *queue, size_t place)
{
	struct queued_profile *profiles = queue->profiles.items;
	struct queued_profile queued = profiles[place];

	memmove(profiles + place, profiles + place + 1,
		(--queue->profiles.count - place) * sizeof(queued));
	return queued;
}

static void release(struct push_queue *push_queue, struct series_queue *queue, size_t place)
{
	struct queued_profile queued = remove_profile(queue, place);

	queue->bytes -= queued.body.size;
	push_queue->counts.spooled_bytes -= queued.body.size;
	push_queue->counts.spooled_samples -= queued.samples;
	buffer_deinit(&queued.body);
}

static void drop(struct push_queue *push_queue, struct series_queue *queue, size_t place,
		 enum drop_reason reason)
{
	const struct queued_profile *queued = &queue->profiles.items[place];

	push_queue->counts.dropped_samples[reason] += queued->samples;
	push_queue->counts.unconfirmed_samples += queued->is_unconfirmed ? queued->samples : 0;
	release(push_queue, queue, place);
	push_queue->on_drop(push_queue->context, queue->name, reason);
}

static void queue_destroy(struct series_queue *queue)
{
	vector_deinit(&queue->profiles);
	free(queue->name);
	free(queue);
}

void push_queue_deinit(struct push_queue *push_queue)
{
	vector_each(queue, &push_queue->queues) {
		vector_each(queued, &(*queue)->profiles) {
			push_queue->counts.unconfirmed_samples +=
				queued->is_unconfirmed ? queued->samples : 0;
			buffer_deinit(&queued->body);
		}
		queue_destroy(*queue);
	}
	vector_deinit(&push_queue->queues);
}

static struct series_queue *find_queue(struct push_queue *push_queue, const char *name)
{
	vector_each(queue, &push_queue->queues) {
		if (!strcmp((*queue)->name, name))
			return *queue;
	}
	struct series_queue *queue = NEW(struct series_queue);

	queue->name = string_copy(name);
	vector_push(&push_queue->queues, queue);
	return queue;
}

/* The index of the first profile from before `time` that is not in flight; else their count. */
static size_t find_earlier(const struct series_queue *queue, uint64_t time)
{
	size_t place = queue->is_sending;

	while (place < queue->profiles.count && queue->profiles.items[place].time >= time)
		place++;
	return place;
}

/* The series to drop a profile from: the largest failing one, or else the largest of all. */
static struct series_queue *choose_victim(const struct push_queue *push_queue, uint64_t latest)
{
	struct series_queue *victim = NULL;

	vector_each(each, &push_queue->queues) {
		struct series_queue *queue = *each;

		if (find_earlier(queue, latest) == queue->profiles.count)
			continue;
		if (!victim || (!queue->pause == !victim->pause ? queue->bytes > victim->bytes
								: queue->pause != 0))
			victim = queue;
	}
	return victim;
}

void push_queue_add(struct push_queue *push_queue, const char *series, struct queued_profile queued)
{
	struct series_queue *queue = find_queue(push_queue, series);

	queued.body.data = reallocate(queued.body.data, queued.body.capacity = queued.body.size, 1);
	vector_push(&queue->profiles, queued);
	queue->bytes += queued.body.size;
	push_queue->counts.spooled_bytes += queued.body.size;
	push_queue->counts.spooled_samples += queued.samples;
	while (push_queue->counts.spooled_bytes > push_queue->size &&
	       (queue = choose_victim(push_queue, queued.time)))
		drop(push_queue, queue, find_earlier(queue, queued.time), DROP_SPOOL_FULL);
}

/* Drops profiles that are too old, and forgets the series that have no profile and no back-off. */
static void tidy(struct push_queue *push_queue, uint64_t now)
{
	size_t kept = 0;

	vector_each(each, &push_queue->queues) {
		struct series_queue *queue = *each;

		while (!queue->is_sending && queue->profiles.count &&
		       queue->profiles.items->time + OLDEST < now)
			drop(push_queue, queue, 0, DROP_TOO_OLD);
		if (queue->profiles.count || queue->next_attempt > now)
			push_queue->queues.items[kept++] = queue;
		else
			queue_destroy(queue);
	}
	push_queue->queues.count = kept;
}

static uint64_t due_time(const struct push_queue *push_queue, const struct series_queue *queue)
{
	if (queue->is_sending || !queue->profiles.count ||
	    push_queue->requests == PUSH_MOST_REQUESTS)
		return UINT64_MAX;
	if (!queue->pause)
		return push_queue->next_request;
	if (push_queue->retries == MOST_RETRIES)
		return UINT64_MAX;
	return MAX(MAX(push_queue->next_request, queue->next_attempt),
		   push_queue->is_hurried ? 0 : push_queue->next_retry);
}

struct series_queue *push_queue_begin_request(struct push_queue *push_queue, uint64_t now,
					      uint64_t *due)
{
	struct series_queue *next = NULL;

	tidy(push_queue, now);
	*due = UINT64_MAX;
	vector_each(queue, &push_queue->queues) {
		uint64_t time = due_time(push_queue, *queue);

		*due = MIN(*due, time);
		if (time <= now && (!next || (*queue)->last_attempt < next->last_attempt))
			next = *queue;
	}
	if (!next)
		return NULL;
	next->is_sending = true;
	next->last_attempt = now;
	push_queue->requests++;
	push_queue->next_request =
		now +
		MAX(next->profiles.items->unpacked_size * SECOND / BYTES_A_SECOND, REQUEST_SPACING);
	if (next->pause) {
		push_queue->retries++;
		push_queue->next_retry = now + RETRY_SPACING;
	}
	return next;
}

/* Exponential back-off, with jitter so that a fleet does not come back all at once. */
static void put_off(struct series_queue *queue, const struct push_result *result, uint64_t now)
{
	struct queued_profile *queued = queue->profiles.items;

	queue->pause = MIN(MAX(2 * queue->pause, FIRST_PAUSE), LONGEST_PAUSE);
	queue->next_attempt = now + MAX(queue->pause - hash_mix(0, now) % (queue->pause / 2),
					result->retry_after);
	queued->is_unconfirmed |= result->is_unconfirmed;
	/* The fault may be this profile's own, so the others get their turn. */
	if (++queued->failures % FAILURES_IN_A_ROW == 0)
		vector_push(&queue->profiles, remove_profile(queue, 0));
}

void push_queue_end_request(struct push_queue *push_queue, struct series_queue *queue,
			    const struct push_result *result, uint64_t now)
{
	queue->is_sending = false;
	push_queue->requests--;
	push_queue->retries -= queue->pause != 0;
	if (result->outcome == PUSH_PUT_OFF) {
		push_queue->counts.retries++;
		put_off(queue, result, now);
		return;
	}
	queue->pause = 0;
	if (result->outcome == PUSH_REJECTED) {
		drop(push_queue, queue, 0, DROP_REJECTED);
		return;
	}
	push_queue->counts.sent++;
	push_queue->counts.sent_samples += queue->profiles.items->samples;
	release(push_queue, queue, 0);
}

void push_queue_hurry(struct push_queue *push_queue)
{
	push_queue->is_hurried = true;
	vector_each(queue, &push_queue->queues)
		(*queue)->next_attempt = 0;
}

bool push_queue_has_failures(const struct push_queue *push_queue)
{
	vector_each(queue, &push_queue->queues) {
		if ((*queue)->pause && (*queue)->profiles.count)
			return true;
	}
	return false;
}
