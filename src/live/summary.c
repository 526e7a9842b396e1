#include "live/summary.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/text.h"
#include "kernel/system.h"

/* A shorter run has too few samples to judge by. */
#define SHORTEST_JUDGED (200 * MILLISECOND)
#define IDLE_TASK_PERCENT 25
#define IDLE_CPU_PERCENT 50
#define WELL_SAMPLED_PERCENT 80

void summary_add_facts(struct profile *profile, const struct recording_plan *plan)
{
	CLEANUP(free_pointer_at) id_vector cpus = { 0 };
	AUTO_FREE char *model = system_cpu_model();
	char date[sizeof("2000-01-01 00:00:00 +0000")] = "";
	struct utsname system = { 0 };
	time_t now = time(NULL);
	LOCAL_BUFFER(target);
	struct tm local;

	uname(&system);
	system_online_cpus(&cpus);
	target_describe(&plan->target, &target);
	if (localtime_r(&now, &local))
		strftime(date, sizeof(date), "%F %T %z", &local);
	profile_add_fact(profile, FACT_DATE, "%s", date);
	profile_add_fact(profile, FACT_HOSTNAME, "%s", system.nodename);
	profile_add_fact(profile, FACT_KERNEL, "%s", system.release);
	profile_add_fact(profile, FACT_ARCHITECTURE, "%s", system.machine);
	profile_add_fact(profile, "cpus", "%zu, %s", cpus.count, model);
	profile_add_fact(profile, "sonde version", "%s", SONDE_VERSION);
	profile_add_fact(profile, FACT_TARGET, "%s", buffer_text(&target));
	if (plan->wants_call_graphs)
		profile_add_fact(profile, FACT_CALL_GRAPH, "%s",
				 plan->sampling.follows_frame_pointers ? "fp" : "dwarf");
}

void summary_announce(const struct profile *profile, const struct recording_plan *plan)
{
	if (!plan->target.command && !plan->duration)
		message("recording %s; Ctrl-C ends it", profile_fact(profile, FACT_TARGET));
}

static void remark_on_cpus(const struct coverage *coverage)
{
	double idle = percent(coverage->idle_period, coverage->idle_period + coverage->busy_period);

	if (idle > IDLE_CPU_PERCENT)
		message("the CPUs were mostly idle: %.0f%% of the samples are swapper", idle);
}

static void remark_on_tasks(const struct profile *profile, const struct coverage *coverage,
			    uint64_t cpu_time)
{
	const char *event = profile_text(profile, profile->events.items[0].name);
	double busy = percent(cpu_time, profile->end_time - profile->start_time);
	double sampled = percent(coverage->busy_period, cpu_time);

	if (busy < IDLE_TASK_PERCENT)
		message("the target was mostly idle: it ran for %.0f%% of the time; --off-cpu "
			"records what it waits for",
			busy);
	else if (sampled >= WELL_SAMPLED_PERCENT || profile->losses[LOSS_SAMPLES] ||
		 profile->losses[LOSS_THROTTLES])
		return;
	else if (text_ends_with(event, ":u"))
		message("the samples cover %.0f%% of the target's CPU time; the rest was in the "
			"kernel, or in very brief processes",
			sampled);
	else if (!text_ends_with(event, ":k"))
		message("the samples cover %.0f%% of the target's CPU time; the rest was in tasks "
			"that ended within one period (raise -F, or use -G or -a), or in bpf calls "
			"(use --call-graph fp)",
			sampled);
}

static void remark_on_load(const struct profile *profile, const struct coverage *coverage,
			   const struct target *target, uint64_t event_count)
{
	if (!profile_event_is_clock(profile, &profile->events.items[0]) ||
	    profile->end_time - profile->start_time < SHORTEST_JUDGED) {
		if (!coverage->samples)
			message("the event never fired; run the target for longer, or sample more "
				"often with -F");
	} else if (target_is_cpu_wide(target) && !target->cgroup) {
		remark_on_cpus(coverage);
	} else {
		remark_on_tasks(profile, coverage,
				target->cgroup ? coverage->busy_period : event_count);
	}
}

void summary_print(const struct profile *profile, const struct coverage *coverage,
		   const struct recording_plan *plan, struct summary_counts counts)
{
	LOCAL_BUFFER(line);

	buffer_format(&line, "%" PRIu64 " sample%s", coverage->samples,
		      text_plural(coverage->samples));
	if (profile_fact(profile, FACT_WAITS))
		buffer_format(&line, "%s%" PRIu64 " wait%s", plan->trace ? ", " : " and ",
			      coverage->waits, text_plural(coverage->waits));
	if (plan->trace)
		buffer_format(&line, " and %" PRIu64 " event%s", counts.traced,
			      text_plural(counts.traced));
	buffer_format(&line, " in %.2f s, ", seconds_of(profile->end_time - profile->start_time));
	if (coverage_stacks(coverage))
		buffer_format(&line, "%.1f%% whole stacks, ", coverage_whole_percent(coverage));
	message("%s%" PRIu64 " lost", buffer_text(&line),
		profile->losses[LOSS_SAMPLES] + profile->losses[LOSS_WAITS] +
			profile->losses[LOSS_EVENTS]);
	if (plan->trace && !counts.traced)
		message("nothing was traced; check the patterns, and that the program is linked "
			"with libsonde-trace");
	if (!plan->sampling.needs_gil && !profile_fact(profile, FACT_GAP) &&
	    !profile_fact(profile, FACT_WAITS))
		remark_on_load(profile, coverage, &plan->target, counts.sampled);
	coverage_explain_gaps(coverage, profile, say_to_user, NULL);
	coverage_explain_names(coverage, profile, say_to_user, NULL);
}
