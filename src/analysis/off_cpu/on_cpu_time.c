/*
 * A thread's time on a CPU is measured, and its samples only say how that time divides among
 * stacks. So they are scaled to it, and the thread's total is its life.
 *
 * That fails for a thread that runs for a few periods or less. It gets a sample or none by chance,
 * and scaling each such thread alone would shrink the lucky ones' samples and leave the others'
 * time without a stack. Brief threads of one name are therefore scaled as one pool. What makes a
 * thread brief is measured, never sampled, so the choice does not bias the stacks.
 *
 * Scaling is fair only if samples had an equal chance everywhere. Where the recorder says that they
 * had not, or a pool falls further short than chance explains, the samples keep their own weight
 * and the rest of the measured time is NOT_SAMPLED_NAME. The recorder's own rows of that name are
 * the same time again, and give way.
 */
#include "analysis/off_cpu/on_cpu_time.h"

#include "base/clock.h"
#include "model/identity/thread_identity.h"
#include "model/not_sampled.h"

/* In periods. A brief thread runs for less than the first, and lives for less than the second. */
#define BRIEF_RUNNING 10
#define BRIEF_LIFE 100
/* A pool's shortfall is no chance if it is over both: a percentage, and standard deviations. */
#define SHORTFALL_PERCENT 5
#define SHORTFALL_DEVIATIONS 4

struct pool {
	string_id name;
	/* The key ends here. */
	struct on_cpu_sums sums;
};

void on_cpu_time_deinit(struct on_cpu_time *time)
{
	intern_table_deinit(&time->clocks);
	map_deinit(&time->measured_pids);
}

static struct thread_clock *clock_of(struct on_cpu_time *time, thread_id id)
{
	struct thread_clock key = { process_key(time->profile, id),
				    .thread = thread_key(time->profile, id) };
	uint32_t index = intern_table_add(&time->clocks, &key, offsetof(struct thread_clock, own));

	return &time->clocks.items[index];
}

void on_cpu_time_add_sample(struct on_cpu_time *time, const struct sample *sample)
{
	time->event = sample->event;
	if (sample_is_not_sampled(time->profile, sample))
		time->has_not_sampled_rows = true;
	else
		clock_of(time, sample->thread)->own.sampled += sample->period;
}

void on_cpu_time_add_wait(struct on_cpu_time *time, const struct wait *wait)
{
	clock_of(time, wait->thread)->waiting += wait_time_sum(wait->weight);
}

void on_cpu_time_add_totals(struct on_cpu_time *time, const struct thread_totals *totals)
{
	struct thread_clock *clock = clock_of(time, totals->thread);

	clock->own.measured += totals->running;
	clock->waiting += wait_time_sum(totals->unrecorded);
	clock->name = time->profile->threads.items[totals->thread].name;
	if (totals->running)
		map_put(&time->measured_pids, clock->process, time);
}

/* The nanoseconds from one sample to the next, or 0 if that is unknown. */
static uint64_t sampling_interval(const struct profile *profile, const struct event *event)
{
	if (event->frequency)
		return SECOND / event->frequency;
	return profile_event_is_clock(profile, event) ? event->period : 0;
}

static bool is_brief(const struct thread_clock *clock, uint64_t interval)
{
	return clock->own.measured && clock->own.measured / BRIEF_RUNNING < interval &&
	       (clock->own.measured + clock->waiting) / BRIEF_LIFE < interval;
}

/* The variance of a count of samples is at most the count that is due. */
static bool falls_short(struct on_cpu_sums sums, uint64_t interval)
{
	uint64_t shortfall = sums.measured - MIN(sums.measured, sums.sampled);
	double missing = (double)shortfall / (double)interval;
	double due = (double)sums.measured / (double)interval;

	return percent(shortfall, sums.measured) > SHORTFALL_PERCENT &&
	       missing * missing > SHORTFALL_DEVIATIONS * SHORTFALL_DEVIATIONS * due;
}

void on_cpu_time_settle(struct on_cpu_time *time)
{
	const struct profile *profile = time->profile;
	struct event event =
		profile->events.count ? profile->events.items[time->event] : (struct event){ 0 };
	/* Where it is unknown how the clock ran, as in recordings by 1.0, nothing is pooled. */
	uint64_t interval =
		profile_metadata(profile, METADATA_CLOCK) ? sampling_interval(profile, &event) : 0;
	bool is_clock = profile_event_is_clock(profile, &event);
	INTERN_TABLE(struct pool) pools = { 0 };

	vector_each(clock, &time->clocks) {
		if (!is_brief(clock, interval))
			continue;
		uint32_t id = intern_table_add(&pools, &(struct pool){ .name = clock->name },
					       sizeof(clock->name));

		pools.items[id].sums.measured += clock->own.measured;
		pools.items[id].sums.sampled += clock->own.sampled;
	}
	vector_each(clock, &time->clocks) {
		bool is_short = time->has_not_sampled_rows;

		clock->pool = clock->own;
		if (is_brief(clock, interval)) {
			uint32_t id = intern_table_add(
				&pools, &(struct pool){ .name = clock->name }, sizeof(clock->name));

			clock->pool = pools.items[id].sums;
			is_short |= falls_short(clock->pool, interval);
		}
		clock->lacks_samples =
			is_short && is_clock && clock->pool.sampled < clock->pool.measured;
	}
	intern_table_deinit(&pools);
}

static uint64_t scale(uint64_t amount, uint64_t numerator, uint64_t denominator)
{
	return (uint64_t)((__uint128_t)amount * numerator / denominator);
}

uint64_t on_cpu_time_of_samples(struct on_cpu_time *time, thread_id thread, uint64_t period)
{
	const struct thread_clock *clock = clock_of(time, thread);

	return clock->pool.measured && clock->pool.sampled && !clock->lacks_samples
		       ? scale(period, clock->pool.measured, clock->pool.sampled)
		       : period;
}

uint64_t on_cpu_time_left_over(struct on_cpu_time *time, thread_id thread, uint64_t measured)
{
	const struct thread_clock *clock = clock_of(time, thread);

	if (clock->lacks_samples)
		return scale(measured, clock->pool.measured - clock->pool.sampled,
			     clock->pool.measured);
	return clock->pool.sampled ? 0 : measured;
}

bool on_cpu_time_lacks_samples(struct on_cpu_time *time, thread_id thread)
{
	return clock_of(time, thread)->lacks_samples;
}

bool on_cpu_time_is_measured(struct on_cpu_time *time, thread_id id)
{
	const struct thread *thread = &time->profile->threads.items[id];

	if (thread->tid >= 0)
		return clock_of(time, id)->own.measured;
	return thread->pid >= 0
		       ? map_get(&time->measured_pids, process_key(time->profile, id)) != NULL
		       : time->measured_pids.count != 0;
}
