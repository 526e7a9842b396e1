/*
 * The sampler's logic without a kernel: weighted sampling of costly stacks, CPU time accounting,
 * merging ring buffers by time, the thread pool, and floods of context switches.
 */
#include <linux/bpf.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread_pool.h"
#include "capture/accounting/cpu_diagnostics.h"
#include "capture/accounting/switch_times.h"
#include "capture/bpf/stolen_ticks.h"
#include "capture/bpf/stride.h"
#include "capture/sample_rings.h"
#include "model/not_sampled.h"
#include "unit.h"

#define PERIOD MILLISECOND

static void assert_near(uint64_t value, uint64_t truth, uint64_t percent_off)
{
	assert_in_range(value, truth - truth * percent_off / 100,
			truth + truth * percent_off / 100);
}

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

/* Rings in plain memory, laid out as the kernel's: two pages of positions, then the data. */
#define FAKE_RING_SIZE (16 * MIB)

static void fake_rings_init(struct sample_rings *rings, size_t count)
{
	size_t page = (size_t)getpagesize();

	for (size_t i = 0; i < count; i++) {
		struct sample_ring added = { .ring = BPF_RING_CLOSED };

		added.ring.size = FAKE_RING_SIZE;
		added.ring.consumer_page = calloc(1, 2 * page + FAKE_RING_SIZE);
		added.ring.producer_page = added.ring.consumer_page + page / sizeof(uint64_t);
		vector_push(&rings->each, added);
	}
}

static void fake_rings_deinit(struct sample_rings *rings)
{
	vector_each(each, &rings->each)
		free(each->ring.consumer_page);
	vector_deinit(&rings->each);
	vector_deinit(&rings->by_time);
}

/* Returns the record's header. */
static uint64_t *write_record(struct sample_ring *ring, const void *record, size_t size)
{
	uint64_t *position = (uint64_t *)ring->ring.producer_page;
	uint64_t *header = (uint64_t *)((char *)position + getpagesize() + *position);

	*header = size;
	memcpy(header + 1, record, size);
	*position += BPF_RINGBUF_HDR_SZ + size;
	return header;
}

static uint64_t *write_head(struct sample_ring *ring, uint32_t writer, uint64_t time)
{
	struct sampler_head head = { { SAMPLER_SAMPLE, writer }, time, .piece_count = time % 3 };

	return write_record(ring, &head, sizeof(head));
}

static void write_pieces(struct sample_ring *ring, uint32_t writer, uint64_t time)
{
	struct sampler_piece piece = { { SAMPLER_PIECE, writer }, .address = time };

	for (uint64_t i = 0; i < time % 3; i++)
		write_record(ring, &piece, sizeof(piece));
}

/* Checks that the samples follow `*last` one by one, each with its own pieces. */
static void read_round(struct sample_rings *rings, uint64_t limit, uint64_t *last)
{
	CLEANUP(free_pointer_at) sampler_pieces pieces = { 0 };
	struct ring_entry entry;

	sample_rings_refresh(rings, limit);
	while (sample_rings_next(rings, &entry)) {
		assert_int_equal(entry.time, ++*last);
		ring_entry_find_pieces(&entry, &pieces);
		assert_int_equal(pieces.count, entry.time % 3);
		vector_each(piece, &pieces)
			assert_int_equal((*piece)->address, entry.time);
		ring_entry_release(&entry);
	}
	sample_rings_finish(rings);
}

TEST(rings_merge_in_order_with_each_samples_own_pieces)
{
	CLEANUP(fake_rings_deinit) struct sample_rings rings = { 0 };
	uint64_t time = 0;
	uint64_t last = 0;

	fake_rings_init(&rings, 7);
	for (int round = 0; round < 100; round++) {
		/* Two CPUs that share a ring write at once. */
		for (uint32_t pairs = random_below(30); pairs; pairs--, time += 2) {
			struct sample_ring *ring =
				&rings.each.items[random_below(rings.each.count)];

			write_head(ring, 0, time + 1);
			write_head(ring, 1, time + 2);
			write_pieces(ring, 1, time + 2);
			write_pieces(ring, 0, time + 1);
		}
		uint64_t limit = last + random_below(time - last + 1);

		read_round(&rings, limit, &last);
		assert_int_equal(last, limit);
	}
	read_round(&rings, time, &last);
	vector_each(each, &rings.each)
		assert_int_equal(*each->ring.consumer_page, *each->ring.producer_page);
}

TEST(a_record_being_written_holds_back_the_other_rings)
{
	CLEANUP(fake_rings_deinit) struct sample_rings rings = { 0 };
	uint64_t last = 2;

	fake_rings_init(&rings, 2);
	uint64_t *unfinished = write_head(&rings.each.items[0], 0, 3);

	write_head(&rings.each.items[1], 1, 4);
	write_pieces(&rings.each.items[1], 1, 4);
	*unfinished |= BPF_RINGBUF_BUSY_BIT;
	read_round(&rings, 9, &last);
	assert_true(rings.is_stalled && last == 2);
	*unfinished &= ~(uint64_t)BPF_RINGBUF_BUSY_BIT;
	read_round(&rings, 9, &last);
	assert_true(!rings.is_stalled && last == 4);
}

TEST(every_cpu_has_a_ring_that_holds_the_deepest_stack)
{
	const uint64_t frequencies[] = { 0, 19, 999, 25000 };

	for (size_t cpus = 1; cpus <= CPU_LIMIT; cpus += 1 + random_below(cpus)) {
		for (size_t i = 0; i < COUNT_OF(frequencies); i++) {
			struct ring_layout layout = ring_layout_for(cpus, frequencies[i]);

			assert_int_equal((cpus - 1) / layout.cpus_per_ring, layout.count - 1);
			assert_true(layout.size >= 2 * SAMPLER_STACK_LIMIT);
		}
	}
}

struct jobs {
	atomic_size_t next;
	size_t count;
	size_t helper_count;
	uint8_t times_done[256];
};

static void do_jobs(void *context, size_t thread)
{
	struct jobs *jobs = context;

	for (size_t i; (i = atomic_fetch_add(&jobs->next, 1)) < jobs->count;) {
		if (i % 64 == 0)
			usleep(1);
		jobs->times_done[i] += thread <= jobs->helper_count;
	}
}

TEST(a_pool_has_done_each_job_once_when_it_returns)
{
	struct thread_pool *pool = thread_pool_create();

	for (int round = 0; round < 2000; round++) {
		struct jobs jobs = { .count = random_below(256), .helper_count = random_below(6) };

		thread_pool_run(pool, jobs.helper_count, do_jobs, &jobs);
		for (size_t i = 0; i < jobs.count; i++)
			assert_int_equal(jobs.times_done[i], 1);
	}
	thread_pool_destroy(pool);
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
		cmocka_unit_test(strides_weigh_each_depth_truly_and_bound_the_cost),
		cmocka_unit_test(ticks_that_are_not_stolen_add_up_to_the_charged_time),
		cmocka_unit_test(a_forecast_cost_gives_a_deep_stacks_time_to_no_other),
		cmocka_unit_test(the_rate_falls_only_from_a_half_full_ring_on),
		cmocka_unit_test(one_outlier_hardly_moves_a_mean_cost),
		cmocka_unit_test(a_counter_that_moves_once_a_second_gives_even_gains),
		cmocka_unit_test(rows_go_back_to_when_the_time_was_spent),
		cmocka_unit_test(gains_add_up_to_the_schedulers_counters),
		cmocka_unit_test(
			samples_and_rows_add_up_and_rows_go_to_the_command_that_was_missed),
		cmocka_unit_test(good_coverage_leaves_no_row_and_hides_no_later_gap),
		cmocka_unit_test(ever_new_commands_are_forgotten_and_their_time_is_not),
		cmocka_unit_test(
			a_recent_shortfall_is_blamed_on_its_own_cause_and_not_on_an_older_one),
		cmocka_unit_test(a_flood_of_switches_is_stopped_before_its_records_are_reached),
		cmocka_unit_test(rings_merge_in_order_with_each_samples_own_pieces),
		cmocka_unit_test(a_record_being_written_holds_back_the_other_rings),
		cmocka_unit_test(every_cpu_has_a_ring_that_holds_the_deepest_stack),
		cmocka_unit_test(a_pool_has_done_each_job_once_when_it_returns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
