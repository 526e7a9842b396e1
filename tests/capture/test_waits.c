/*
 * Off-CPU waits without a kernel: unbiased sampling of short ones, their reasons, clipping, and a
 * round trip through a recording.
 */
#include <unistd.h>

#include "base/file.h"
#include "capture/bpf/wait_sampling.h"
#include "capture/off_cpu/wait_reasons.h"
#include "model/open_waits.h"
#include "model/wait.h"
#include "recording/reader.h"
#include "recording/writer.h"
#include "unit.h"

#define KINDS 4

typedef VECTOR(struct wait) wait_vector;

/* A strict rhythm is the worst case for sampling. */
TEST(sampled_waits_are_unbiased_and_few)
{
	const uint64_t lengths[KINDS] = { 1000, 4000, 25000, 70000 };
	uint64_t truth[KINDS] = { 0 };
	uint64_t weights[KINDS] = { 0 };
	struct wait_budget budget = { 0 };
	struct wait_samplers samplers = { .blocked.seed = 1 };
	uint64_t now = 0;
	uint64_t recorded = 0;
	uint64_t accounted = 0;

	for (size_t i = 0; i < 12000000; i++) {
		uint64_t length = lengths[i % KINDS];
		uint64_t weight = wait_samplers_weigh(&samplers, (struct wait_parts){ length, 0 },
						      wait_budget_threshold(&budget, now))
					  .blocked;

		now += length;
		truth[i % KINDS] += length;
		weights[i % KINDS] += weight;
		accounted += weight;
		recorded += weight != 0;
		if (weight)
			wait_budget_spend(&budget, now, WAIT_PRICE);
	}
	assert_in_range(accounted, now - 2 * WAIT_PRICE, now + 2 * WAIT_PRICE);
	assert_in_range(recorded, now / WAIT_PRICE, (now + 2 * WAIT_SAVINGS) / WAIT_PRICE);
	for (int kind = 0; kind < KINDS; kind++)
		assert_in_range(weights[kind], truth[kind] * 95 / 100, truth[kind] * 105 / 100);
}

TEST(brief_threads_are_sampled_without_bias)
{
	const uint64_t length = 100000;
	const uint64_t threads = 100000;
	uint64_t weights[3] = { 0 };

	for (uint64_t thread = 0; thread < threads; thread++) {
		struct wait_sampler line = { .seed = (uint32_t)random_word() };

		for (size_t i = 0; i < COUNT_OF(weights); i++)
			weights[i] += wait_sampler_add(&line, length, 10 * length);
	}
	for (size_t i = 0; i < COUNT_OF(weights); i++)
		assert_in_range(weights[i], threads * length * 96 / 100,
				threads * length * 104 / 100);
}

TEST(a_peek_foretells_the_choice_and_long_waits_are_whole)
{
	struct wait_samplers samplers = { 0 };

	for (int i = 0; i < 100000; i++) {
		uint64_t threshold = WAIT_LOWEST_THRESHOLD << random_below(6);
		struct wait_parts length = { random_below(threshold * 2), random_below(threshold) };
		uint64_t peeked = wait_sampler_peek(&samplers.blocked, length.blocked, threshold);
		struct wait_parts weight = wait_samplers_weigh(&samplers, length, threshold);

		assert_int_equal(weight.blocked, peeked);
		if (length.blocked >= threshold)
			assert_memory_equal(&weight, &length, sizeof(weight));
	}
}

TEST(functions_tell_their_reason)
{
	assert_int_equal(reason_of_function("do_wait"), REASON_CHILD);
	assert_int_equal(reason_of_function("do_wait_intr_irq"), REASON_OTHER);
	assert_int_equal(reason_of_function("__ia32_sys_pause"), REASON_SLEEP);
	assert_int_equal(reason_of_function("do_sys_poll"), REASON_POLL);
	assert_int_equal(reason_of_function("__futex_wait"), REASON_LOCK);
}

static void collect(void *waits, const struct wait *wait)
{
	vector_push((wait_vector *)waits, *wait);
}

static wait_vector written_and_read(struct profile *profile, const struct wait *waits, size_t count,
				    bool is_finished)
{
	struct output output = { .fd = file_from_memory((struct span){ 0 }) };
	struct recording_writer *writer = recording_writer_create(profile, &output);
	struct input input = { .fd = file_duplicate(output.fd), .name = "test" };
	struct recording_health health;
	wait_vector read = { 0 };
	struct profile copy;

	for (size_t i = 0; i < count; i++)
		recording_writer_add_wait(writer, &waits[i]);
	assert_null(is_finished ? recording_writer_finish(writer) : recording_writer_flush(writer));
	recording_writer_destroy(writer);
	lseek(input.fd, 0, SEEK_SET);
	profile_init(&copy);
	assert_null(recording_read(&input, &copy,
				   (struct sample_sink){ .context = &read, .accept_wait = collect },
				   NULL, &health));
	profile_deinit(&copy);
	input_deinit(&input);
	output_deinit(&output);
	return read;
}

TEST(waits_survive_a_round_trip)
{
	CLEANUP(profile_deinit) struct profile profile;
	AUTO_FREE struct wait *waits = NEW_ARRAY(struct wait, 500);

	profile_init(&profile);
	for (struct wait *wait = waits; wait < waits + 500; wait++) {
		wait->start = random_word();
		wait->length = (struct wait_time){ random_word(), random_below(99) };
		wait->weight =
			random_below(2) ? wait->length : (struct wait_time){ 0, random_word() };
		wait->thread = profile_intern_thread(&profile, 1, (int32_t)random_below(9), "a");
		wait->waker = random_below(profile.threads.count);
		wait->stack = profile_intern_stack(&profile, random_below(profile.stacks.count), 0);
		wait->waker_stack = random_below(profile.stacks.count);
		wait->cpu = random_below(500);
		wait->cut = (uint8_t)random_below(CUT_COUNT);
		wait->waker_cut = (uint8_t)random_below(CUT_COUNT);
		wait->reason = (uint8_t)random_below(REASON_COUNT);
		wait->state = "SDR?"[random_below(4)];
	}
	CLEANUP(free_pointer_at) wait_vector read = written_and_read(&profile, waits, 500, true);

	assert_int_equal(read.count, 500);
	for (size_t i = 0; i < read.count; i++)
		assert_memory_equal(&read.items[i], &waits[i], offsetof(struct wait, is_open));
}

TEST(an_open_wait_counts_once)
{
	CLEANUP(profile_deinit) struct profile profile;

	profile_init(&profile);
	profile.end_time = 1000;
	thread_id woken = profile_intern_thread(&profile, 1, 1, "woken");
	thread_id stuck = profile_intern_thread(&profile, 1, 2, "stuck");
	const struct wait waits[] = {
		{ 100, { 300, 0 }, { 300, 0 }, woken, .is_open = true },
		{ 200, { 200, 0 }, { 200, 0 }, stuck, .is_open = true },
		{ 150, { 40, 0 }, { 40, 0 }, stuck, .is_open = false },
		{ 100, { 500, 5 }, { 500, 5 }, woken, .is_open = false },
	};
	CLEANUP(free_pointer_at)
	wait_vector killed = written_and_read(&profile, waits, COUNT_OF(waits), false);
	CLEANUP(free_pointer_at)
	wait_vector finished = written_and_read(&profile, waits, COUNT_OF(waits), true);

	assert_int_equal(finished.count, 2);
	assert_int_equal(killed.count, 3);
	assert_int_equal(killed.items[1].weight.blocked, 500);
	assert_int_equal(killed.items[2].thread, stuck);
	assert_int_equal(killed.items[2].weight.blocked, 800);
}

TEST(the_parts_of_a_divided_wait_add_up)
{
	for (int round = 0; round < 10000; round++) {
		struct wait_time length = { random_below(50), random_below(50) };
		uint64_t factor = 1 + random_below(3);
		struct wait wait = {
			100, length, .weight = { length.blocked * factor, length.runnable * factor }
		};
		uint64_t time = 90 + random_below(120);
		struct wait before = wait_clip(&wait, 0, time);
		struct wait after = wait_clip(&wait, time, UINT64_MAX);

		assert_int_equal(before.length.blocked + after.length.blocked, length.blocked);
		assert_int_equal(before.length.runnable + after.length.runnable, length.runnable);
		assert_int_equal(wait_time_sum(before.weight),
				 wait_time_sum(before.length) * factor);
		assert_int_equal(wait_time_sum(after.weight), wait_time_sum(after.length) * factor);
		if (time < wait.start || time > wait_end(&wait))
			continue;
		assert_int_equal(wait_end(&before), time);
		assert_int_equal(after.start, time);
		assert_true(!before.length.runnable || !after.length.blocked);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_parts_of_a_divided_wait_add_up),
		cmocka_unit_test(sampled_waits_are_unbiased_and_few),
		cmocka_unit_test(brief_threads_are_sampled_without_bias),
		cmocka_unit_test(functions_tell_their_reason),
		cmocka_unit_test(a_peek_foretells_the_choice_and_long_waits_are_whole),
		cmocka_unit_test(waits_survive_a_round_trip),
		cmocka_unit_test(an_open_wait_counts_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
