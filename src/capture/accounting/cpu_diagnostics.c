#include "capture/accounting/cpu_diagnostics.h"

#include "base/text.h"
#include "model/not_sampled.h"
#include "model/wait.h"

/* A shorter run has too few samples to judge by. */
#define SHORTEST_JUDGED (200 * MILLISECOND)
#define IDLE_TASK_PERCENT 25
#define IDLE_CPU_PERCENT 50
/* Waiting for a CPU is worth a remark from these shares of the runnable and the elapsed time. */
#define STARVED_PERCENT 20
#define STARVED_ELAPSED_PERCENT 10
#define THROTTLED_PERCENT 10
/* Tasks that ended between two polls are a cause of a shortfall from this share of the time. */
#define BRIEF_TASKS_PERCENT 2
#define THROTTLED_BY "throttled by the CPU quota of cgroup %s (%.3g CPUs)"

/* `shortfall` and `missed` are of the same interval. */
static const char *explain_shortfall(const struct cpu_account *account,
				     const struct event_set *events, int64_t shortfall,
				     struct missed_ticks missed)
{
	const struct sampled_event *event = events->events.items;

	if (shortfall > 0 && missed.passed_over > shortfall / 2)
		return "Sonde passed over more ticks, to copy stacks or to keep up, than its "
		       "samples make up for; lower -F or, if the run was short, record for longer";
	if (shortfall > 0 && missed.skipped > shortfall / 2)
		return "the timer came late and skipped ticks, as at a very high rate or on a busy "
		       "host; lower -F";
	if ((shortfall > 0 && missed.lost > shortfall / 2) || missed.throttles)
		return "samples were lost, or the kernel paused sampling; lower -F";
	if (event->attributes.exclude_kernel &&
	    percent(account->unwatched, account->charged.runtime) < BRIEF_TASKS_PERCENT)
		return "this user may not sample the kernel; run with sudo";
	if (event->attributes.exclude_kernel)
		return "this user may not sample the kernel, and without BPF a task that ends "
		       "within one period gets no sample; run with sudo";
	if (!event->is_per_cpu)
		return "without BPF a task that ends within one period gets no sample; allow BPF, "
		       "or raise -F";
	return "mostly, the kernel charges a task from its wake-up, a moment before it runs; a "
	       "clock also misses bpf calls, and a few brief runs by chance";
}

void cpu_diagnostics_add_shortfall(const struct cpu_account *account,
				   const struct event_set *events)
{
	int64_t shortfall = (int64_t)(account->lately_charged - account->lately_sampled);

	profile_add_metadata(
		account->profile, METADATA_REMARK,
		"at times the samples cover under %d%% of the target's CPU time, and the "
		"rest is shown as " NOT_SAMPLED_NAME ": %s",
		WELL_SAMPLED_PERCENT,
		explain_shortfall(account, events, shortfall, account->lately_missed));
}

static void diagnose_coverage(const struct cpu_account *account, const struct event_set *events)
{
	struct profile *profile = account->profile;
	uint64_t charged = account->charged.runtime;
	int64_t shortfall = (int64_t)(charged - account->sampled);

	if (!account->period) {
		profile_add_metadata(profile, METADATA_CPU_TIME, "%.3f s", seconds_of(charged));
		return;
	}
	profile_add_metadata(profile, METADATA_CPU_TIME, "%.3f s; the samples stand for %.3f s",
			     seconds_of(charged), seconds_of(account->sampled));
	if (account->not_sampled)
		profile_add_metadata(
			profile, METADATA_REMARK,
			"the samples cover %.0f%% of the target's %.2f s of CPU time, and "
			"the rest is shown as " NOT_SAMPLED_NAME ": %s",
			percent(account->sampled, charged), seconds_of(charged),
			explain_shortfall(account, events, shortfall, account->missed));
}

static bool is_starved(uint64_t waiting, uint64_t running, uint64_t elapsed)
{
	return percent(waiting, waiting + running) >= STARVED_PERCENT &&
	       percent(waiting, elapsed) >= STARVED_ELAPSED_PERCENT;
}

static bool is_throttled(struct throttling throttling)
{
	return percent(throttling.throttled_periods, throttling.periods) >= THROTTLED_PERCENT;
}

void cpu_diagnostics_add_starvation(struct profile *profile, struct sched_times gain,
				    uint64_t elapsed, const cpu_quotas *quotas)
{
	struct throttling worst = cpu_quotas_worst(quotas);

	if (is_throttled(worst))
		profile_add_metadata_once(profile, METADATA_REMARK,
					  "at times the target was " THROTTLED_BY
					  "; raise the quota",
					  worst.cgroup, worst.cpus);
	else if (is_starved(gain.run_delay, gain.runtime, elapsed))
		profile_add_metadata_once(
			profile, METADATA_REMARK,
			"at times the target waited for a CPU for %d%% or more of the "
			"time that it could have run",
			STARVED_PERCENT);
}

/* Returns whether the throttling is worth a remark. */
static bool describe_throttling(const cpu_quotas *quotas, struct buffer *text)
{
	struct throttling worst = cpu_quotas_worst(quotas);

	if (is_throttled(worst))
		buffer_format(
			text, "it was " THROTTLED_BY " in %.0f%% of its periods; raise the quota",
			worst.cgroup, worst.cpus, percent(worst.throttled_periods, worst.periods));
	return text->size;
}

static const char *advise_on_idleness(const struct profile *profile, const struct target *target)
{
	if (target->no_inherit)
		return "; any work of its children was left out by --no-inherit";
	return profile_metadata(profile, METADATA_WAITS) ? ""
							 : "; --off-cpu records what it waits for";
}

static void diagnose_states(const struct cpu_account *account, const struct target *target,
			    const cpu_quotas *quotas, uint64_t running, bool knows_run_delay)
{
	struct profile *profile = account->profile;
	uint64_t elapsed = profile->end_time - profile->start_time;
	uint64_t waiting = account->charged.run_delay;
	uint64_t watched = account->charged.runtime - account->unwatched;
	const char *advice = advise_on_idleness(profile, target);
	LOCAL_BUFFER(cause);
	bool has_quota = describe_throttling(quotas, &cause);

	/* A few milliseconds cannot hide a long wait, whatever is known of them. */
	knows_run_delay &= running - watched <= MAX(watched, elapsed / 100);
	if (is_starved(waiting, watched, elapsed))
		profile_add_metadata(
			profile, METADATA_REMARK,
			"the target ran for %.2f s, and waited for a CPU %.0f%% of the time "
			"that it could have run: %s",
			seconds_of(running), percent(waiting, waiting + watched),
			has_quota ? buffer_text(&cause)
				  : "more tasks were runnable than its CPUs could serve");
	else if (has_quota && !knows_run_delay)
		profile_add_metadata(profile, METADATA_REMARK, "the target ran for %.2f s, and %s",
				     seconds_of(running), buffer_text(&cause));
	else if (percent(running + waiting, elapsed) >= IDLE_TASK_PERCENT)
		return;
	else if (knows_run_delay)
		profile_add_metadata(
			profile, METADATA_REMARK,
			"the target was mostly idle: it ran for %.0f%% of the time, and was "
			"blocked for %.0f%%%s",
			percent(running, elapsed), 100 - percent(running + waiting, elapsed),
			advice);
	else
		profile_add_metadata(
			profile, METADATA_REMARK,
			"the target ran for %.0f%% of the time; whether it was blocked or "
			"lacked a CPU for the rest is unknown%s",
			percent(running, elapsed), advice);
}

static void diagnose_cpus(const struct cpu_account *account)
{
	double idle = percent(account->idle, account->idle + account->sampled);

	if (idle > IDLE_CPU_PERCENT)
		profile_add_metadata(account->profile, METADATA_REMARK,
				     "the CPUs were mostly idle: %.0f%% of the samples are swapper",
				     idle);
}

void cpu_diagnostics_add_all(const struct cpu_account *account, const struct event_set *events,
			     const cpu_quotas *quotas, bool knows_run_delay)
{
	const struct target *target = events->target;
	const struct profile *profile = account->profile;
	bool is_clock = event_is_clock(&events->events.items[0].choice);
	/* Without BPF, a process can come and go uncharged between two polls. */
	uint64_t seen = is_clock && !events->marked ? account->sampled : 0;

	if (!target_is_cpu_wide(target))
		diagnose_coverage(account, events);
	if (profile->end_time - profile->start_time < SHORTEST_JUDGED)
		return;
	if (!target_is_cpu_wide(target))
		diagnose_states(account, target, quotas, MAX(account->charged.runtime, seen),
				knows_run_delay);
	else if (is_clock && target->cgroup)
		diagnose_states(account, target, quotas, account->sampled, false);
	else if (is_clock)
		diagnose_cpus(account);
}
