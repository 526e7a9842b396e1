/* CPU time accounting: the scheduler's counters, [not sampled] rows, and context switches. */
#include <stdio.h>

#include "base/clock.h"
#include "capture/accounting/cpu_diagnostics.h"
#include "capture/accounting/switch_times.h"
#include "model/not_sampled.h"
#include "unit.h"

#define PERIOD MILLISECOND

/* A task runs, waits for a CPU and sleeps by turns, and is read at random times. */
TEST(gains_add_up_to_the_schedulers_counters)
{
	enum {
		WAITING,
		RUNNING,
		SLEEPING,
		STATE_COUNT
	};
	const enum sched_state states[] = { STATE_QUEUED, STATE_RUNNING, STATE_BLOCKED };
	struct sched_reading last = { 0 };
	struct sched_times counters = { 0 };
	struct sched_times gained = { 0 };
	uint64_t time = 0;

	for (int turn = 0; turn < 30000; turn++) {
		int doing = turn % STATE_COUNT;
		uint64_t elapsed = 0;
		uint64_t first_step = 0;

		for (uint32_t readings = 1 + random_below(4); readings; readings--) {
			uint64_t step = 1 + random_below(MILLISECOND);

			time += step;
			first_step = elapsed ? first_step : step;
			elapsed += step;
			counters.runtime += doing == RUNNING ? step : 0;
			struct sched_times gain =
				sched_reading_advance(&last, counters, time, states[doing]);

			gained.runtime += gain.runtime;
			gained.run_delay += gain.run_delay;
			if (doing == WAITING)
				assert_int_equal(gained.run_delay,
						 counters.run_delay + elapsed - first_step);
			else
				assert_memory_equal(&gained, &counters, sizeof(gained));
		}
		counters.run_delay += doing == WAITING ? elapsed : 0;
	}
}

TEST(a_counter_that_moves_once_a_second_gives_even_gains)
{
	for (uint64_t time = SECOND; time < 2 * SECOND; time += 70 * MILLISECOND) {
		struct sched_reading last = { 0 };
		uint64_t now = time;

		sched_reading_advance(&last, (struct sched_times){ SECOND, 0 }, now, STATE_RUNNING);
		for (int interval = 0; interval < 1000; interval++) {
			uint64_t step = 500 * MILLISECOND + random_below(20 * MILLISECOND);

			now += step;
			struct sched_times counters = { now - now % SECOND, 0 };
			uint64_t gain =
				sched_reading_advance(&last, counters, now, STATE_RUNNING).runtime;

			assert_in_range(gain, 0, step);
			assert_in_range(last.times.runtime - SECOND,
					now - time - MIN(now - time, SECOND), now - time);
		}
	}
}

struct accounted {
	struct profile profile;
	struct cpu_account account;
	sample_vector rows;
};

static void keep_row(void *context, const struct sample *row)
{
	vector_push((sample_vector *)context, *row);
}

static void accounted_init(struct accounted *accounted)
{
	profile_init(&accounted->profile);
	accounted->account = (struct cpu_account){ &accounted->profile,
						   { .accept = keep_row, &accounted->rows },
						   .period = PERIOD };
}

static void accounted_deinit(struct accounted *accounted)
{
	cpu_account_deinit(&accounted->account);
	vector_deinit(&accounted->rows);
	profile_deinit(&accounted->profile);
}

/* Charges so many periods, and samples each with that chance. */
static void run_command(struct cpu_account *account, int32_t number, uint32_t periods,
			uint32_t percent_seen)
{
	struct target_record usage = { .gain.runtime = periods * PERIOD,
				       .pid = number + 1,
				       .tid = number + 1,
				       .name = { (char)('a' + number) } };

	cpu_account_charge(account, &usage);
	for (uint32_t i = 0; i < periods; i++) {
		if (random_below(100) < percent_seen)
			cpu_account_add_sample(account, usage.name, PERIOD);
	}
}

static uint64_t rows_of(const struct accounted *accounted, int32_t number)
{
	uint64_t count = 0;

	vector_each(row, &accounted->rows) {
		assert_true(sample_is_not_sampled(&accounted->profile, row));
		assert_int_equal(row->period, row->count * PERIOD);
		if (accounted->profile.threads.items[row->thread].pid == number + 1)
			count += row->count;
	}
	return count;
}

TEST(samples_and_rows_add_up_and_rows_go_to_the_command_that_was_missed)
{
	for (uint32_t percent_seen = 0; percent_seen <= 80; percent_seen += 5) {
		CLEANUP(accounted_deinit) struct accounted accounted = { 0 };
		struct cpu_account *account = &accounted.account;
		uint64_t brief = 0;

		accounted_init(&accounted);
		for (uint64_t interval = 1; interval <= 40; interval++) {
			uint32_t periods = 100 + random_below(400);

			brief += periods;
			run_command(account, 0, 100 + random_below(200), 100);
			run_command(account, 1, periods, percent_seen);
			cpu_account_settle(account, interval * SECOND, interval == 40);
		}
		assert_in_range(account->sampled + account->not_sampled,
				account->charged.runtime - PERIOD, account->charged.runtime);
		assert_int_equal(rows_of(&accounted, 0), 0);
		assert_near(rows_of(&accounted, 1), brief * (100 - percent_seen) / 100, 6);
	}
}

TEST(good_coverage_leaves_no_row_and_hides_no_later_gap)
{
	CLEANUP(accounted_deinit) struct accounted accounted = { 0 };

	accounted_init(&accounted);
	for (uint64_t interval = 1; interval <= 1000; interval++) {
		run_command(&accounted.account, 0, 500, 98);
		assert_false(cpu_account_settle(&accounted.account, interval * SECOND, false));
	}
	run_command(&accounted.account, 1, 2000, 0);
	assert_true(cpu_account_settle(&accounted.account, 1001 * SECOND, false));
	assert_near(rows_of(&accounted, 1), 2000, 1);
}

TEST(ever_new_commands_are_forgotten_and_their_time_is_not)
{
	CLEANUP(accounted_deinit) struct accounted accounted = { 0 };
	struct cpu_account *account = &accounted.account;
	struct target_record usage = { .gain.runtime = PERIOD / 10 };

	accounted_init(&accounted);
	for (uint64_t number = 1; number <= 20000; number++) {
		snprintf(usage.name, sizeof(usage.name), "%d", (int)number);
		cpu_account_charge(account, &usage);
		if (number % 200)
			continue;
		cpu_account_settle(account, number * MILLISECOND, false);
		cpu_account_limit_commands(account);
		assert_true(account->commands.count <= 2048);
	}
	assert_near(account->not_sampled / PERIOD, 2000, 1);
}

/* Misses `percent` of each interval's 500 periods, and counts them as `cause` has it, if at all. */
static void miss_ticks(struct cpu_account *account, uint32_t intervals, uint32_t percent,
		       struct missed_ticks cause)
{
	for (uint32_t i = 0; i < intervals; i++) {
		int64_t missed = 5 * (int64_t)(percent * PERIOD);

		run_command(account, 0, 500, 100 - percent);
		cpu_account_add_skipped(account, (uint64_t)(missed * cause.skipped));
		cpu_account_set_losses(
			account, (uint64_t)(account->missed.lost + missed * cause.lost) / PERIOD,
			account->missed.throttles + cause.throttles,
			account->missed.passed_over + missed * cause.passed_over);
		cpu_account_settle(account, 0, false);
	}
}

TEST(a_recent_shortfall_is_blamed_on_its_own_cause_and_not_on_an_older_one)
{
	const struct {
		struct missed_ticks cause;
		const char *words;
	} causes[] = { { { .lost = 1 }, "samples were lost" },
		       { { .throttles = 1 }, "the kernel paused" },
		       { { .skipped = 1 }, "the timer came late" },
		       { { .passed_over = 1 }, "Sonde passed over" },
		       { { 0 }, "from its wake-up" } };
	struct sampled_event clock = { .is_per_cpu = true };
	const struct event_set events = { .events = { .items = &clock, .count = 1 } };

	for (size_t older = 0; older < COUNT_OF(causes); older++) {
		for (size_t recent = 0; recent < COUNT_OF(causes); recent++) {
			CLEANUP(accounted_deinit) struct accounted accounted = { 0 };

			accounted_init(&accounted);
			miss_ticks(&accounted.account, 1000, 2, causes[older].cause);
			miss_ticks(&accounted.account, 100, 0, (struct missed_ticks){ 0 });
			miss_ticks(&accounted.account, 4, 60, causes[recent].cause);
			cpu_diagnostics_add_shortfall(&accounted.account, &events);
			assert_non_null(
				strstr(profile_metadata(&accounted.profile, METADATA_REMARK),
				       causes[recent].words));
		}
	}
}

/* Ten periods an interval, as at 19 Hz, of which a tenth is missed. */
TEST(rows_go_back_to_when_the_time_was_spent)
{
	CLEANUP(accounted_deinit) struct accounted accounted = { 0 };
	uint64_t by_hundred[20] = { 0 };

	accounted_init(&accounted);
	for (uint64_t interval = 0; interval < 100 * COUNT_OF(by_hundred); interval++) {
		size_t earlier = accounted.rows.count;

		run_command(&accounted.account, 0, 10, 90);
		cpu_account_settle(&accounted.account, interval, false);
		for (size_t i = earlier; interval > 200 && i < accounted.rows.count; i++)
			assert_int_equal(accounted.rows.items[i].time, interval);
	}
	vector_each(row, &accounted.rows) {
		assert_in_range(row->count, 1, 6);
		by_hundred[row->time / 100] += row->count;
	}
	for (size_t i = 0; i < COUNT_OF(by_hundred); i++)
		assert_near(by_hundred[i], 100, 30);
}

/* As the kernel writes it for a tracker that has these three fields. */
struct switch_record {
	struct perf_event_header header;
	uint32_t pid;
	uint32_t tid;
	uint64_t time;
	uint64_t identifier;
};

#define SWITCH_COUNT 12000

/* Looks ahead at so many unread switches of one thread, then takes them, and then a later one. */
static bool is_flood(uint64_t interval)
{
	static struct switch_record records[1 << 14];
	struct perf_event_mmap_page control = { .data_head = SWITCH_COUNT * sizeof(*records) };
	struct cpu_slot slot = { .ring = { -1, &control, (uint8_t *)records,
					   .size = sizeof(records) } };
	struct event_set events = { .cpus = { &slot, .count = 1 },
				    .tracker = { .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
								PERF_SAMPLE_IDENTIFIER,
						 .sample_id_all = 1 },
				    .times_switches = true };
	CLEANUP(switch_times_deinit) struct switch_times times = { .events = &events };
	uint64_t start = clock_now() - SWITCH_COUNT * interval;

	for (size_t i = 0; i <= SWITCH_COUNT; i++) {
		records[i] = (struct switch_record){ .pid = 1, .tid = 1, start + i * interval };
		records[i].header.type = PERF_RECORD_SWITCH;
		records[i].header.misc = i % 2 ? PERF_RECORD_MISC_SWITCH_OUT : 0;
		records[i].header.size = sizeof(*records);
	}
	switch_times_look_ahead(&times);
	records[SWITCH_COUNT].time = clock_now();
	for (size_t i = 0; i <= SWITCH_COUNT; i++) {
		/* What was reported before the pause still counts. */
		assert_true(switch_times_cover(&times, start));
		(void)switch_times_take_record(
			&times, &records[i].header,
			cursor_over(&records[i].pid, sizeof(*records) - sizeof(records->header)),
			0);
	}
	return !switch_times_cover(&times, start);
}

TEST(a_flood_of_switches_is_stopped_before_its_records_are_reached)
{
	assert_true(is_flood(1000));
	assert_false(is_flood(20000));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gains_add_up_to_the_schedulers_counters),
		cmocka_unit_test(a_counter_that_moves_once_a_second_gives_even_gains),
		cmocka_unit_test(
			samples_and_rows_add_up_and_rows_go_to_the_command_that_was_missed),
		cmocka_unit_test(good_coverage_leaves_no_row_and_hides_no_later_gap),
		cmocka_unit_test(ever_new_commands_are_forgotten_and_their_time_is_not),
		cmocka_unit_test(
			a_recent_shortfall_is_blamed_on_its_own_cause_and_not_on_an_older_one),
		cmocka_unit_test(rows_go_back_to_when_the_time_was_spent),
		cmocka_unit_test(a_flood_of_switches_is_stopped_before_its_records_are_reached),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
