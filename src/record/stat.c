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
	struct stat_options *options;
	struct output *output;
	struct signals signals;
	/* A run has one of these two. */
	struct counters *counters;
	struct thread_counters *threads;
	struct count_rows rows;
	struct counter_gaps warned;
	struct count_table table;
};

void stat_options_deinit(struct stat_options *options)
{
	target_deinit(&options->target);
	vector_deinit(&options->events);
	arena_deinit(&options->texts);
}

static bool has_hardware_counters(void)
{
	struct event_choice cycles = { .type = PERF_TYPE_HARDWARE, .user_only = true };

	return event_is_countable(&cycles);
}

static bool is_for_people(const struct stat_options *options)
{
	return !options->style.separator && !options->style.is_json;
}

static struct error *choose_events(struct stat_options *options)
{
	bool has_counters = has_hardware_counters();
	bool wants_counters = options->detail || !options->events.count;

	vector_each(event, &options->events)
		wants_counters |= event->type == PERF_TYPE_HARDWARE ||
				  event->type == PERF_TYPE_HW_CACHE || event->type == PERF_TYPE_RAW;
	/*
	 * With -x or -j, perf's <not supported> rows say it, and no message may come between the
	 * rows.
	 */
	if (wants_counters && !has_counters && is_for_people(options))
		message("this machine has no hardware counters, as is common in virtual machines; "
			"only other events can be counted");
	bool adds_counters = has_counters || !is_for_people(options);

	if (!options->events.count) {
		TRY(event_list_parse(target_is_cpu_wide(&options->target)
					     ? "cpu-clock," SOFTWARE_EVENTS
					     : "task-clock," SOFTWARE_EVENTS,
				     &options->texts, &options->events));
		if (adds_counters)
			TRY(event_list_parse(HARDWARE_EVENTS, &options->texts, &options->events));
	}
	for (size_t i = 0; adds_counters && i < MIN(options->detail, COUNT_OF(detailed_events));
	     i++)
		TRY(event_list_parse(detailed_events[i], &options->texts, &options->events));
	event_list_split_by_pmu(&options->texts, &options->events);
	return NULL;
}

static struct error *create_counters(struct counting *counting, int child)
{
	const struct stat_options *options = counting->options;

	return options->by_thread ? thread_counters_create(&options->target, child, !options->delay,
							   &options->events, &counting->threads)
				  : counters_create(&options->target, child, !options->delay,
						    &options->events, &counting->counters);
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
		counters_read(counting->counters, counting->options->by_cpu, &counting->rows);
}

/* Each warning is given once, and never among rows that a program will parse. */
static void warn_of_gaps(struct counting *counting, struct counter_gaps gaps)
{
	struct counter_gaps *warned = &counting->warned;
	bool is_heard = is_for_people(counting->options) || !counting->options->writes_to_stderr;

	/* With -x or -j, each event's :u says it. */
	if (gaps.lacks_kernel && !warned->lacks_kernel && is_for_people(counting->options))
		message("events in the kernel are not counted, because kernel.perf_event_paranoid "
			"is above 1; run with sudo");
	if (gaps.lacks_new_threads && !warned->lacks_new_threads && is_heard)
		message("threads that start from now on are not counted, because this kernel "
			"cannot "
			"follow them without new processes; leave out --no-inherit");
	if (gaps.refused_processes && !warned->refused_processes && is_heard)
		message("%zu of the processes cannot be counted by this user; run with sudo",
			gaps.refused_processes);
	if (gaps.saw_hotplug && !warned->saw_hotplug && is_heard)
		message("CPUs went offline or came online; one that comes online is counted from "
			"when Sonde notices it, a moment later");
	if (gaps.saw_new_process && !warned->saw_new_process && is_heard)
		message("a process that another user's process starts is counted from when Sonde "
			"notices it, a moment later; -p on that parent, or -G, misses nothing");
	if (gaps.lacks_files && !warned->lacks_files && is_heard)
		message("some of the user's new processes are not counted, because each thread "
			"takes "
			"an open file for each event; raise `ulimit -Hn`, or count a cgroup with "
			"-G");
	warned->lacks_files |= gaps.lacks_files;
	warned->saw_new_process |= gaps.saw_new_process;
	warned->lacks_kernel |= gaps.lacks_kernel;
	warned->lacks_new_threads |= gaps.lacks_new_threads;
	warned->refused_processes |= gaps.refused_processes;
	warned->saw_hotplug |= gaps.saw_hotplug;
}

static struct error *write_interval(struct counting *counting, uint64_t start, uint64_t *last)
{
	uint64_t now = clock_now();

	count_rows_deinit(&counting->rows);
	read_counters(counting);
	counting->table.elapsed = (struct series){ 1, seconds_of(now - *last), 0 };
	count_table_write_interval(&counting->table, counting->options->style,
				   seconds_of(now - start), *last == start,
				   &counting->output->pending);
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
	const struct stat_options *options = counting->options;
	uint64_t next_check;

	*start = clock_now();
	if (!options->delay)
		start_counters(counting);
	TRY(target_run_begin(run, options->duration ? options->delay + options->duration : 0));
	TRY(output_publish(counting->output, REPLACE_EARLIER));
	/* A command has its own name only now, and may be gone at the first check. */
	if (!options->delay)
		return counting->threads ? follow_target(counting, &next_check) : NULL;
	uint64_t end = *start + options->delay;

	while (clock_now() < end && !target_run_is_over(run))
		target_run_sleep(run, end);
	TRY(follow_target(counting, &next_check));
	*start = clock_now();
	if (*start >= end)
		start_counters(counting);
	else if (is_for_people(options))
		message("nothing was counted, because the run ended within the delay; lower -D");
	return NULL;
}

static struct error *count_until_over(struct counting *counting, struct target_run *run)
{
	struct stat_options *options = counting->options;
	uint64_t next_check = 0;
	uint64_t intervals = 0;
	uint64_t start;

	warn_of_gaps(counting, gaps_of(counting));
	TRY(begin(counting, run, &start));
	uint64_t last = start;
	uint64_t next = options->interval ? start + options->interval : UINT64_MAX;

	while (!target_run_is_over(run)) {
		if (clock_now() >= next_check) {
			TRY(follow_target(counting, &next_check));
			warn_of_gaps(counting, gaps_of(counting));
		}
		if (options->interval && clock_now() >= next) {
			TRY(write_interval(counting, start, &last));
			if (++intervals == options->most_intervals)
				return NULL;
			next += (last - next) / options->interval * options->interval +
				options->interval;
		}
		target_run_sleep(run, MIN(next, next_check));
	}
	if (options->interval)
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
	struct stat_options *options = counting->options;

	TRY(target_run_init(run, &options->target, &counting->signals, STREAMS_SHARED,
			    RUN_TO_COUNT));
	/* From after the fork until before the next, so that a command keeps its own limit. */
	struct rlimit inherited = rlimits_allow_many_files();
	struct error *error = create_counters(counting, target_run_child_pid(run));

	if (!error && is_for_people(options) && !counting->table.elapsed.count &&
	    has_unnamed_processes(&options->target))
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
	/* The user and system times are the whole command's, with its children. */
	table->has_cpu_times = target_is_command(&counting->options->target) &&
			       table->elapsed.count == 1 && !counting->options->delay &&
			       !counting->options->target.no_inherit;
	table->user_seconds = seconds_in(after.ru_utime) - seconds_in(before->ru_utime);
	table->system_seconds = seconds_in(after.ru_stime) - seconds_in(before->ru_stime);
	count_table_write(table, counting->options->style, &counting->output->pending);
	return output_flush(counting->output);
}

struct error *stat_run(struct stat_options *options, struct output *output, int *status)
{
	struct counting counting = { .options = options, .output = output };
	struct error *error = NULL;
	bool goes_on = true;
	struct rusage before;
	LOCAL_BUFFER(target);

	TRY(choose_events(options));
	target_describe(&options->target, &target);
	counting.table = (struct count_table){ .target = buffer_text(&target),
					       .counts = &counting.rows.counts };
	signals_init(&counting.signals);
	getrusage(RUSAGE_CHILDREN, &before);
	for (uint64_t i = 0; i < options->runs && !error && goes_on; i++) {
		struct target_run run;

		error = count_once(&counting, &run);
		goes_on = !was_interrupted(&run);
		(error ? target_run_await_command : target_run_end)(&run);
		*status = target_run_status(&run) ? target_run_status(&run) : *status;
		target_run_deinit(&run);
	}
	if (!error && !options->interval)
		error = write_totals(&counting, &before);
	thread_counters_destroy(counting.threads);
	signals_deinit(&counting.signals);
	count_rows_deinit(&counting.rows);
	return error;
}
