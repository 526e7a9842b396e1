/* Which ticks of a clock the sampler takes, and with what weight. */
#include "base/clock.h"
#include "capture/bpf/stolen_ticks.h"
#include "capture/bpf/stride.h"
#include "unit.h"

#define PERIOD MILLISECOND

TEST(strides_weigh_each_depth_truly_and_bound_the_cost)
{
	const uint64_t costs[] = { 2000, 45000, 170000, 400000 };
	const uint64_t ticks = 1000000;
	uint64_t truth[COUNT_OF(costs)] = { 0 };
	uint64_t weights[COUNT_OF(costs)] = { 0 };
	uint64_t paid = 0;
	__u64 phase = 0;

	for (uint64_t tick = 0; tick < ticks; tick++) {
		uint32_t kind = random_below(COUNT_OF(costs));
		uint64_t stride = stride_for_cost(costs[kind], PERIOD);

		truth[kind]++;
		if (stride > 1 && !stride_advance(&phase, stride))
			continue;
		weights[kind] += stride;
		paid += costs[kind];
	}
	assert_int_equal(weights[0], truth[0]);
	for (size_t kind = 1; kind < COUNT_OF(costs); kind++)
		assert_near(weights[kind], truth[kind], 3);
	assert_in_range(paid, 1, ticks * PERIOD * COPY_PERCENT / 100);
}

/*
 * A CPU goes from task code to a hypervisor's theft or to a stretch with interrupts off, and back.
 * A tick that expires in either comes at its end, and the timer then skips to its next period.
 */
TEST(ticks_that_are_not_stolen_add_up_to_the_charged_time)
{
	for (uint32_t longest = PERIOD / 2; longest <= 4 * PERIOD; longest *= 2) {
		uint64_t now = 0;
		uint64_t expiry = PERIOD;
		uint64_t charged = 0;
		uint64_t steal = 0;
		uint64_t ticks = 0;
		uint64_t kept = 0;

		for (int turn = 0; turn < 90000; turn++) {
			bool is_task_code = turn % 2 == 0;
			bool is_theft = turn % 4 == 1;
			uint32_t length = random_below(is_task_code ? 2 * longest
						       : is_theft   ? longest
								    : PERIOD / 2);

			now += length;
			*(is_theft ? &steal : &charged) += length;
			while (expiry <= now) {
				uint64_t lateness = is_task_code ? 0 : now - expiry;

				ticks++;
				kept += !tick_is_stolen(lateness, steal);
				steal = 0;
				expiry += (lateness / PERIOD + 1) * PERIOD;
			}
		}
		assert_true(ticks * PERIOD > charged + charged / 12);
		assert_near(kept * PERIOD, charged, 4);
	}
}

/* Rounds of 6.5 ticks: half in one function, 30% under a deep stack, and the rest in a third. */
TEST(a_forecast_cost_gives_a_deep_stacks_time_to_no_other)
{
	const uint64_t ticks = 200000;

	for (uint64_t deep_cost = 10000; deep_cost < 400000; deep_cost += 7000) {
		struct cost_forecast forecast = { 0 };
		uint64_t weights[3] = { 0 };
		uint64_t percent_of_round = 0;
		uint64_t paid = 0;
		__u64 phase = 0;

		for (uint64_t tick = 0; tick < ticks; tick++) {
			percent_of_round = (percent_of_round + 13 + random_below(6)) % 100;
			int part = (percent_of_round >= 50) + (percent_of_round >= 80);
			uint64_t stride = stride_for_cost(forecast.cost, PERIOD);
			uint64_t cost = part == 1 ? deep_cost : 0;

			if (stride > 1 && !stride_advance(&phase, stride))
				continue;
			weights[part] += stride;
			paid += cost;
			cost_forecast_add(&forecast, cost);
		}
		assert_near(weights[1], ticks * 30 / 100, 4);
		assert_near(weights[2], ticks * 20 / 100, 4);
		assert_in_range(paid, 1, ticks * PERIOD * (COPY_PERCENT + 1) / 100);
	}
}

TEST(the_rate_falls_only_from_a_half_full_ring_on)
{
	const uint64_t size = 8 * MIB;
	uint64_t last = 1;

	for (uint64_t backlog = 0; backlog <= size; backlog += 4 * KIB) {
		uint64_t stride = stride_for_backlog(backlog, size);

		assert_int_equal(stride == 1, backlog < size / 2);
		assert_true(stride == last || stride == 2 * last);
		last = stride;
	}
}

TEST(one_outlier_hardly_moves_a_mean_cost)
{
	uint64_t mean = cost_blend(0, 800);

	assert_int_equal(cost_blend(mean, 5 * MILLISECOND), 900);
	for (int i = 0; i < 100; i++)
		mean = cost_blend(mean, 2000);
	assert_near(mean, 2000, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(strides_weigh_each_depth_truly_and_bound_the_cost),
		cmocka_unit_test(ticks_that_are_not_stolen_add_up_to_the_charged_time),
		cmocka_unit_test(a_forecast_cost_gives_a_deep_stacks_time_to_no_other),
		cmocka_unit_test(the_rate_falls_only_from_a_half_full_ring_on),
		cmocka_unit_test(one_outlier_hardly_moves_a_mean_cost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
