#include "record/stat.h"

#include <linux/perf_event.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/text.h"
#include "capture/counters/thread_counters.h"
#include "capture/sampling.h"
#include "capture/target/target_run.h"
#include "linux/rlimits.h"

#define SOFTWARE_EVENTS "context-switches,cpu-migrations,page-faults"
#define HARDWARE_EVENTS "cycles,instructions,branches,branch-misses"

/* What each -d adds, as in perf. */
static const char *const detailed_events[] = {
	"L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
	("L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,"
	 "iTLB-loads,iTLB-load-misses"),
	"L1-dcache-prefetches,L1-dcache-prefetch-misses",
};

struct counting {
	struct stat_plan *plan;
	struct output *output;
	struct signals signals;
	/* A run has one of these two. */
	struct counters *counters;
	struct thread_counters *threads;
	struct count_rows rows;
	struct counter_gaps told;
	struct count_table table;
};

void stat_plan_deinit(struct stat_plan *plan)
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

static bool is_for_people(const struct stat_plan *plan)
{
	return !plan->style.separator && !plan->style.is_json;
}

static struct error *choose_events(struct stat_plan *plan)
{
	bool has_counters = has_hardware_counters();
	bool wants_counters = plan->detail || !plan->events.count;

	vector_each(event, &plan->events)
		wants_counters |= event->type == PERF_TYPE_HARDWARE ||
				  event->type == PERF_TYPE_HW_CACHE || event->type == PERF_TYPE_RAW;
	/* The other layouts keep perf's rows, which say it, and nothing may come between those. */
	if (wants_counters && !has_counters && is_for_people(plan))
		message("this machine has no hardware counters, as is common in virtual machines; "
			"only other events can be counted");
	bool adds_counters = has_counters || !is_for_people(plan);

	if (!plan->events.count) {
		TRY(event_list_parse(target_is_cpu_wide(&plan->target)
					     ? "cpu-clock," SOFTWARE_EVENTS
					     : "task-clock," SOFTWARE_EVENTS,
				     &plan->texts, &plan->events));
		if (adds_counters)
			TRY(event_list_parse(HARDWARE_EVENTS, &plan->texts, &plan->events));
	}
	for (size_t i = 0; adds_counters && i < MIN(plan->detail, COUNT_OF(detailed_events)); i++)
		TRY(event_list_parse(detailed_events[i], &plan->texts, &plan->events));
	event_list_split_by_pmu(&plan->texts, &plan->events);
	return NULL;
}

static struct error *create_counters(struct counting *counting, int child)
{
	const struct stat_plan *plan = counting->plan;

	return plan->by_thread ? thread_counters_create(&plan->target, child, !plan->delay,
							&plan->events, &counting->threads)
			       : counters_create(&plan->target, child, !plan->delay, &plan->events,
						 &counting->counters);
}

static void start_counters(struct counting *counting)
{
	if (counting->threads)
		thread_counters_start(counting->threads);
	else
		counters_start(counting->counters);
}

static struct error *follow_target(struct counting *counting, uint64_t *next_check)
{
	return counting->threads ? thread_counters_follow_target(counting->threads, next_check)
				 : counters_follow_target(counting->counters, next_check);
}

static struct counter_gaps gaps_of(const struct counting *counting)
{
	return counting->threads ? thread_counters_gaps(counting->threads)
				 : counters_gaps(counting->counters);
}

static void read_counters(struct counting *counting)
{
	if (counting->threads)
		counting->table.threads = thread_counters_read(counting->threads);
	else
		counters_read(counting->counters, counting->plan->by_cpu, &counting->rows);
}

/* Each is told once, and never among rows that a program will parse. */
static void tell_gaps(struct counting *counting, struct counter_gaps gaps)
{
	struct counter_gaps *told = &counting->told;
	bool is_heard = is_for_people(counting->plan) || !counting->plan->writes_to_stderr;

	/* In the other layouts, each event's :u says it. */
	if (gaps.lacks_kernel && !told->lacks_kernel && is_for_people(counting->plan))
		message("events in the kernel are not counted, because kernel.perf_event_paranoid "
			"is above 1; run with sudo");
	if (gaps.lacks_new_threads && !told->lacks_new_threads && is_heard)
		message("threads that start from now on are not counted, because this kernel "
			"cannot "
			"follow them without new processes; leave out --no-inherit");
	if (gaps.refused_processes && !told->refused_processes && is_heard)
		message("%zu of the processes cannot be counted by this user; run with sudo",
			gaps.refused_processes);
	if (gaps.saw_hotplug && !told->saw_hotplug && is_heard)
		message("CPUs went offline or came online; one that comes online is counted from "
			"when Sonde notices it, a moment later");
	if (gaps.saw_new_process && !told->saw_new_process && is_heard)
		message("a process that another user's process starts is counted from when Sonde "
			"notices it, a moment later; -p on that parent, or -G, misses nothing");
	if (gaps.lacks_files && !told->lacks_files && is_heard)
		message("some of the user's new processes are not counted, because each thread "
			"takes "
			"an open file for each event; raise `ulimit -Hn`, or count a cgroup with "
			"-G");
	told->lacks_files |= gaps.lacks_files;
	told->saw_new_process |= gaps.saw_new_process;
	told->lacks_kernel |= gaps.lacks_kernel;
	told->lacks_new_threads |= gaps.lacks_new_threads;
	told->refused_processes |= gaps.refused_processes;
	told->saw_hotplug |= gaps.saw_hotplug;
}

static struct error *write_interval(struct counting *counting, uint64_t start, uint64_t *last)
{
	uint64_t now = clock_now();

	count_rows_deinit(&counting->rows);
	read_counters(counting);
	counting->table.elapsed = (struct series){ 1, seconds_of(now - *last), 0 };
	count_table_write_interval(&counting->table, counting->plan->style, seconds_of(now - start),
				   *last == start, &counting->output->pending);
	*last = now;
	return output_flush(counting->output);
}

static bool was_interrupted(const struct target_run *run)
{
	return run->was_stopped && clock_now() < run->deadline;
}

/* The counters start after the delay, unless the run is over by then. */
static struct error *begin(struct counting *counting, struct target_run *run, uint64_t *start)
{
	const struct stat_plan *plan = counting->plan;
	uint64_t next_check;

	*start = clock_now();
	if (!plan->delay)
		start_counters(counting);
	TRY(target_run_begin(run, plan->duration ? plan->delay + plan->duration : 0));
	TRY(output_publish(counting->output, REPLACE_EARLIER));
	/* A command has its own name only now, and may be gone at the first check. */
	if (!plan->delay)
		return counting->threads ? follow_target(counting, &next_check) : NULL;
	uint64_t end = *start + plan->delay;

	while (clock_now() < end && !target_run_is_over(run))
		target_run_sleep(run, end);
	TRY(follow_target(counting, &next_check));
	*start = clock_now();
	if (*start >= end)
		start_counters(counting);
	else if (is_for_people(plan))
		message("nothing was counted, because the run ended within the delay; lower -D");
	return NULL;
}

static struct error *count_until_over(struct counting *counting, struct target_run *run)
{
	struct stat_plan *plan = counting->plan;
	uint64_t next_check = 0;
	uint64_t intervals = 0;
	uint64_t start;

	tell_gaps(counting, gaps_of(counting));
	TRY(begin(counting, run, &start));
	uint64_t last = start;
	uint64_t next = plan->interval ? start + plan->interval : UINT64_MAX;

	while (!target_run_is_over(run)) {
		if (clock_now() >= next_check) {
			TRY(follow_target(counting, &next_check));
			tell_gaps(counting, gaps_of(counting));
		}
		if (plan->interval && clock_now() >= next) {
			TRY(write_interval(counting, start, &last));
			if (++intervals == plan->most_intervals)
				return NULL;
			next += (last - next) / plan->interval * plan->interval + plan->interval;
		}
		target_run_sleep(run, MIN(next, next_check));
	}
	if (plan->interval)
		return write_interval(counting, start, &last);
	/* A run that was cut short would spoil the mean of the whole ones. */
	if (counting->table.elapsed.count && was_interrupted(run))
		return NULL;
	series_add(&counting->table.elapsed, seconds_of(clock_now() - start));
	read_counters(counting);
	return NULL;
}

static bool has_unnamed_processes(const struct target *target)
{
	CLEANUP(free_pointer_at) id_vector pids = { 0 };

	target_list_processes(target, &pids);
	return pids.count > target->pids.count;
}

static struct error *count_once(struct counting *counting, struct target_run *run)
{
	struct stat_plan *plan = counting->plan;

	TRY(target_run_init(run, &plan->target, &counting->signals, STREAMS_SHARED, RUN_TO_COUNT));
	/* From after the fork until before the next, so that a command keeps its own limit. */
	struct rlimit inherited = rlimits_allow_many_files();
	struct error *error = create_counters(counting, target_run_child_pid(run));

	if (!error && is_for_people(plan) && !counting->table.elapsed.count &&
	    has_unnamed_processes(&plan->target))
		message("counting %s", counting->table.target);
	error = error ? error : count_until_over(counting, run);
	counters_destroy(TAKE(counting->counters));
	setrlimit(RLIMIT_NOFILE, &inherited);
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
	/* They are the whole command's, with its children. */
	table->has_cpu_times = target_is_command(&counting->plan->target) &&
			       table->elapsed.count == 1 && !counting->plan->delay &&
			       !counting->plan->target.no_inherit;
	table->user_seconds = seconds_in(after.ru_utime) - seconds_in(before->ru_utime);
	table->system_seconds = seconds_in(after.ru_stime) - seconds_in(before->ru_stime);
	count_table_write(table, counting->plan->style, &counting->output->pending);
	return output_flush(counting->output);
}

struct error *stat_run(struct stat_plan *plan, struct output *output, int *status)
{
	struct counting counting = { .plan = plan, .output = output };
	struct error *error = NULL;
	bool goes_on = true;
	struct rusage before;
	LOCAL_BUFFER(target);

	TRY(choose_events(plan));
	target_describe(&plan->target, &target);
	counting.table = (struct count_table){ .target = buffer_text(&target),
					       .counts = &counting.rows.counts };
	signals_init(&counting.signals);
	getrusage(RUSAGE_CHILDREN, &before);
	for (uint64_t i = 0; i < plan->runs && !error && goes_on; i++) {
		struct target_run run;

		error = count_once(&counting, &run);
		goes_on = !was_interrupted(&run);
		(error ? target_run_await_command : target_run_end)(&run);
		*status = target_run_status(&run) ? target_run_status(&run) : *status;
		target_run_deinit(&run);
	}
	if (!error && !plan->interval)
		error = write_totals(&counting, &before);
	thread_counters_destroy(counting.threads);
	signals_deinit(&counting.signals);
	count_rows_deinit(&counting.rows);
	return error;
}
