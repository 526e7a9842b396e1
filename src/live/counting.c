#include "live/counting.h"

#include <linux/perf_event.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/message.h"
#include "capture/counters.h"
#include "capture/sampling.h"
#include "kernel/own_limits.h"
#include "live/run.h"

#define SOFTWARE_EVENTS "context-switches,cpu-migrations,page-faults"
#define HARDWARE_EVENTS "cycles,instructions,branches,branch-misses"
#define DETAILED_EVENTS "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses"

struct counting {
	struct counting_plan *plan;
	struct output *output;
	struct signals signals;
	count_vector counts;
	struct count_table table;
};

void counting_plan_deinit(struct counting_plan *plan)
{
	target_deinit(&plan->target);
	vector_deinit(&plan->events);
	arena_deinit(&plan->texts);
}

static bool has_hardware_counters(void)
{
	struct event_choice cycles = { .type = PERF_TYPE_HARDWARE, .user_only = true };

	return event_is_countable(&cycles);
}

static struct error *choose_events(struct counting_plan *plan)
{
	bool is_for_people = !plan->style.separator && !plan->style.is_json;
	bool has_counters = has_hardware_counters();
	bool wants_counters = plan->is_detailed || !plan->events.count;

	vector_each(event, &plan->events)
		wants_counters |= event->type == PERF_TYPE_HARDWARE ||
				  event->type == PERF_TYPE_HW_CACHE || event->type == PERF_TYPE_RAW;
	/* The other layouts keep perf's rows, which say it, and nothing may come between those. */
	if (wants_counters && !has_counters && is_for_people)
		message("this machine has no hardware counters, as is common in virtual machines; "
			"only other events can be counted");
	bool adds_counters = has_counters || !is_for_people;

	if (!plan->events.count) {
		TRY(event_list_parse(target_is_cpu_wide(&plan->target)
					     ? "cpu-clock," SOFTWARE_EVENTS
					     : "task-clock," SOFTWARE_EVENTS,
				     &plan->texts, &plan->events));
		if (adds_counters)
			TRY(event_list_parse(HARDWARE_EVENTS, &plan->texts, &plan->events));
	}
	return plan->is_detailed && adds_counters
		       ? event_list_parse(DETAILED_EVENTS, &plan->texts, &plan->events)
		       : NULL;
}

static struct error *write_interval(struct counting *counting, struct counters *counters,
				    uint64_t start, uint64_t *last)
{
	CLEANUP(arena_deinit) struct arena names = { 0 };
	uint64_t now = clock_now();

	counting->counts.count = 0;
	counters_read(counters, counting->plan->by_cpu, &names, &counting->counts);
	counting->table.elapsed = (struct series){ 1, seconds_of(now - *last), 0 };
	count_table_write_interval(&counting->table, counting->plan->style, seconds_of(now - start),
				   *last == start, &counting->output->pending);
	*last = now;
	return output_flush(counting->output);
}

static bool was_interrupted(const struct run *run)
{
	return run->was_stopped && clock_now() < run->deadline;
}

static struct error *count_until_over(struct counting *counting, struct run *run,
				      struct counters *counters)
{
	struct counting_plan *plan = counting->plan;
	uint64_t start = clock_now();
	uint64_t last = start;
	uint64_t next = plan->interval ? start + plan->interval : UINT64_MAX;

	counters_start(counters);
	TRY(run_begin(run, plan->duration));
	TRY(output_publish(counting->output, REPLACE_EARLIER));
	while (!run_is_over(run)) {
		if (plan->interval && clock_now() >= next) {
			TRY(write_interval(counting, counters, start, &last));
			next += (last - next) / plan->interval * plan->interval + plan->interval;
		}
		run_sleep(run, next);
	}
	if (plan->interval)
		return write_interval(counting, counters, start, &last);
	/* A run that was cut short would spoil the mean of the whole ones. */
	if (counting->table.elapsed.count && was_interrupted(run))
		return NULL;
	series_add(&counting->table.elapsed, seconds_of(clock_now() - start));
	counters_read(counters, plan->by_cpu, &plan->texts, &counting->counts);
	return NULL;
}

static struct error *count_once(struct counting *counting, struct run *run)
{
	struct counting_plan *plan = counting->plan;
	struct counters *counters;

	TRY(run_init(run, &plan->target, &counting->signals, STREAMS_SHARED, RUN_TO_COUNT));
	/* After the fork, so that the command keeps its own limit. */
	struct rlimit inherited = own_limits_allow_many_files();
	struct error *error =
		counters_create(&plan->target, run_subject(run), &plan->events, &counters);

	setrlimit(RLIMIT_NOFILE, &inherited);
	if (error)
		return error;
	if (counters_lack_kernel(counters) && !counting->counts.count && !plan->style.separator &&
	    !plan->style.is_json)
		message("events in the kernel are not counted, because kernel.perf_event_paranoid "
			"is above 1; run with sudo");
	error = count_until_over(counting, run, counters);
	counters_destroy(counters);
	return error;
}

static double seconds_in(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static struct error *write_totals(struct counting *counting, const struct rusage *before)
{
	struct count_table *table = &counting->table;
	struct rusage after;

	getrusage(RUSAGE_CHILDREN, &after);
	table->has_cpu_times =
		target_is_command(&counting->plan->target) && table->elapsed.count == 1;
	table->user_seconds = seconds_in(after.ru_utime) - seconds_in(before->ru_utime);
	table->system_seconds = seconds_in(after.ru_stime) - seconds_in(before->ru_stime);
	count_table_write(table, counting->plan->style, &counting->output->pending);
	return output_flush(counting->output);
}

struct error *counting_run(struct counting_plan *plan, struct output *output, int *status)
{
	struct counting counting = { .plan = plan, .output = output };
	struct error *error = NULL;
	bool goes_on = true;
	struct rusage before;
	LOCAL_BUFFER(target);

	TRY(choose_events(plan));
	target_describe(&plan->target, &target);
	counting.table =
		(struct count_table){ .target = buffer_text(&target), .counts = &counting.counts };
	signals_init(&counting.signals);
	getrusage(RUSAGE_CHILDREN, &before);
	for (uint64_t i = 0; i < plan->runs && !error && goes_on; i++) {
		struct run run;

		error = count_once(&counting, &run);
		goes_on = !was_interrupted(&run);
		(error ? run_outlast : run_end)(&run);
		*status = run_status(&run) ? run_status(&run) : *status;
		run_deinit(&run);
	}
	if (!error && !plan->interval)
		error = write_totals(&counting, &before);
	signals_deinit(&counting.signals);
	vector_deinit(&counting.counts);
	return error;
}
