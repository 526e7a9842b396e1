/* The push queue against a simulated server, over hours of simulated time. */
#include <stdio.h>

#include "base/clock.h"
#include "unit.h"
#include "watch/push/push_queue.h"

#define INTERVAL (15 * SECOND)
#define TIMEOUT (30 * SECOND)
#define LATENCY (500 * MILLISECOND)
#define MOST_SERIES 120

enum health {
	SOUND,
	LIMITED,
	INVALID,
	SILENT,
	FLAKY,
	HEALTH_COUNT,
};

struct flight {
	struct series_queue *queue;
	uint64_t end;
	struct push_result result;
};

struct world {
	struct push_queue push_queue;
	uint64_t now;
	size_t series_count;
	enum health health[MOST_SERIES];
	uint64_t allowed_from[MOST_SERIES]; /* by Retry-After */
	VECTOR(uint8_t) times_stored;	    /* by the number that is in a queued profile's body */
	VECTOR(struct flight) flights;
	uint64_t added_samples;
	uint64_t stored_samples;
	uint64_t stored;
	uint64_t dropped;
};

static size_t series_of(const char *name)
{
	return strtoul(name, NULL, 10);
}

static void count_drop(void *context, const char *series, enum drop_reason reason)
{
	struct world *world = context;
	enum health health = world->health[series_of(series)];

	assert_int_not_equal(health, SOUND);
	assert_true(reason != DROP_REJECTED || health == INVALID || health == FLAKY);
	world->dropped++;
}

static void add_interval(struct world *world)
{
	uint64_t beyond_bound = 0;

	for (size_t series = 0; series < world->series_count; series++) {
		struct queued_profile queued = { .time = world->now,
						 .samples = 1 + random_below(100) };
		size_t size = world->health[series] == SOUND ? 400 : 8 + random_below(100);
		char name[32];

		buffer_append(&queued.body, &world->times_stored.count, sizeof(size_t));
		buffer_format(&queued.body, "%*s", (int)size, "");
		queued.unpacked_size = 10 * size;
		beyond_bound += queued.body.size;
		world->added_samples += queued.samples;
		vector_push(&world->times_stored, 0);
		snprintf(name, sizeof(name), "%zu", series);
		push_queue_add(&world->push_queue, name, queued);
	}
	vector_each(flight, &world->flights)
		beyond_bound += flight->queue->profiles.items->body.size;
	assert_true(world->push_queue.counts.queued_bytes <=
		    MAX(world->push_queue.size, beyond_bound));
}

static void receive(struct world *world, struct series_queue *queue)
{
	const struct queued_profile *queued = queue->profiles.items;
	size_t series = series_of(queue->name);
	enum health health = world->health[series];
	struct flight flight = { queue, world->now + LATENCY, { .outcome = PUSH_RETRY } };

	assert_true(world->now >= world->allowed_from[series]);
	assert_true(world->now - queued->time < 3600 * SECOND);
	if (health == SOUND)
		assert_true(world->now - queued->time < INTERVAL / 2);
	health = health == FLAKY ? random_below(FLAKY) : health;
	if (health == SOUND) {
		assert_int_equal(world->times_stored.items[*(size_t *)queued->body.data]++, 0);
		world->stored++;
		world->stored_samples += queued->samples;
		flight.result.outcome = PUSH_ACCEPTED;
	} else if (health == INVALID) {
		flight.result.outcome = PUSH_REJECTED;
	} else if (health == SILENT) {
		flight.end = world->now + TIMEOUT;
	} else {
		flight.result.retry_after = random_below(100) * SECOND;
		world->allowed_from[series] = flight.end + flight.result.retry_after;
	}
	vector_push(&world->flights, flight);
	assert_true(world->flights.count <= PUSH_MOST_REQUESTS);
}

static void run_until(struct world *world, uint64_t until)
{
	while (world->now < until) {
		uint64_t due;

		for (size_t i = world->flights.count; i--;) {
			struct flight flight = world->flights.items[i];

			if (flight.end > world->now)
				continue;
			world->flights.items[i] = world->flights.items[--world->flights.count];
			push_queue_end_request(&world->push_queue, flight.queue, &flight.result,
					       world->now);
		}
		for (struct series_queue *queue;
		     (queue = push_queue_begin_request(&world->push_queue, world->now, &due));)
			receive(world, queue);
		vector_each(flight, &world->flights)
			due = MIN(due, flight->end);
		assert_true(due > world->now);
		world->now = MIN(due, until);
	}
}

static void assert_adds_up(const struct world *world)
{
	const struct push_counts *counts = &world->push_queue.counts;
	uint64_t samples = counts->sent_samples;

	for (size_t i = 0; i < DROP_REASON_COUNT; i++)
		samples += counts->dropped_samples[i];
	assert_int_equal(samples, world->added_samples);
	assert_int_equal(counts->sent_samples, world->stored_samples);
	assert_int_equal(counts->sent, world->stored);
	assert_int_equal(world->stored + world->dropped, world->times_stored.count);
	assert_int_equal(counts->queued_bytes + counts->queued_samples, 0);
}

TEST(sound_series_lose_nothing_and_never_wait_for_the_others)
{
	static const uint64_t sizes[] = { 1, 20000, 100000, UINT64_MAX };

	for (size_t round = 0; round < 2 * COUNT_OF(sizes); round++) {
		struct world world = { .now = SECOND,
				       .series_count = 2 + random_below(MOST_SERIES - 1) };

		world.push_queue =
			(struct push_queue){ sizes[round / 2], count_drop, .context = &world };
		for (size_t i = 1; i < world.series_count; i++)
			world.health[i] = random_below(HEALTH_COUNT);
		for (int interval = 0; interval < 60; interval++) {
			add_interval(&world);
			run_until(&world, world.now + INTERVAL);
		}
		run_until(&world, world.now + 3600 * SECOND);
		run_until(&world, world.now + INTERVAL);
		assert_adds_up(&world);
		assert_int_equal(world.push_queue.queues.count, 0);
		push_queue_deinit(&world.push_queue);
		vector_deinit(&world.flights);
		vector_deinit(&world.times_stored);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sound_series_lose_nothing_and_never_wait_for_the_others),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
