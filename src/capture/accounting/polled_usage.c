/*
 * Three sources, from the most detailed to the most complete:
 *
 * - /proc has schedstat for each thread that is still there at a poll.
 * - Context switches tell what a thread used between its last poll, or its creation, and its exit
 *   or its next comm.
 * - The processes' CPU-time clocks, with cutime and cstime, give the total. What the first two miss
 *   of it is the kernel's teardown of tasks, and is split evenly among those that have exited. If
 *   switches were missed, it is known to be theirs only if all have one name.
 */
#include "capture/accounting/polled_usage.h"

#include <sys/resource.h>

#include "base/parse.h"
#include "capture/accounting/sched_times.h"
#include "capture/accounting/switch_times.h"
#include "linux/procfs.h"
#include "linux/system.h"

/* /proc rounds the times of reaped children down to 10 ms, for user and system each. */
#define TOTAL_RESOLUTION (20 * MILLISECOND)
#define START_TIME_RESOLUTION (10 * MILLISECOND)

struct polled_thread {
	struct target_record usage; /* for its ids and name */
	struct sched_reading reading;
	uint64_t timed_from; /* its last poll, or its creation; 0 before either */
	uint64_t timed;	     /* on a CPU since timed_from, by its switches */
	uint64_t timeslices;
	bool missed_a_run; /* since timed_from */
	bool is_timed_to_exit;
	bool is_inherited; /* it was forked by one of the target's tasks */
	bool is_gone;
	bool may_go; /* no record of its exit is still to come */
};

struct polled_usage {
	const struct event_set *events;
	struct tasks *tasks;
	struct cpu_account *account;
	struct map threads; /* by id */
	struct switch_times switches;
	id_vector tickless_cpus;
	uint64_t most_timeslices; /* that one thread has had since the last poll */
	uint64_t polled_at;
	uint64_t least_total; /* as of polled_at */
	uint64_t most_total;
	uint64_t started_at; /* on the wall clock */
	uint64_t explained;  /* the total at the start, plus all that has been charged */
	bool has_baseline;
};

static struct polled_thread *add_thread(struct polled_usage *usage, int32_t pid, int32_t tid)
{
	struct polled_thread *thread = NEW(struct polled_thread);

	thread->usage = (struct target_record){ .pid = pid, .tid = tid };
	thread->reading.taken_at = clock_now();
	free(map_get(&usage->threads, (uint32_t)tid));
	map_put(&usage->threads, (uint32_t)tid, thread);
	return thread;
}

struct polled_usage *polled_usage_create(const struct event_set *events, struct tasks *tasks,
					 struct cpu_account *account)
{
	struct polled_usage *usage = NEW(struct polled_usage);

	*usage = (struct polled_usage){ events, tasks, account, .switches.events = events,
					.started_at = clock_read(CLOCK_REALTIME) };
	system_read_cpus("/sys/devices/system/cpu/nohz_full", &usage->tickless_cpus);
	map_each(entry, &tasks->threads) {
		const struct task *task = entry->value;

		if (target_includes_thread(events->target, task->process->pid, task->tid))
			add_thread(usage, task->process->pid, task->tid);
	}
	return usage;
}

void polled_usage_destroy(struct polled_usage *usage)
{
	if (!usage)
		return;
	map_each(entry, &usage->threads)
		free(entry->value);
	map_deinit(&usage->threads);
	switch_times_deinit(&usage->switches);
	vector_deinit(&usage->tickless_cpus);
	free(usage);
}

bool polled_usage_has_process(const struct polled_usage *usage, int32_t pid)
{
	return map_get(&usage->threads, (uint32_t)pid);
}

void polled_usage_add_process(struct polled_usage *usage, int32_t pid)
{
	CLEANUP(free_pointer_at) id_vector tids = { 0 };
	/* A process that has changed its user may have run for long before that. */
	bool is_older = procfs_start_time(pid) + START_TIME_RESOLUTION < usage->started_at;

	procfs_list_threads(pid, &tids);
	vector_each(tid, &tids) {
		struct polled_thread *thread = add_thread(usage, pid, (int32_t)*tid);

		thread->may_go = true;
		if (is_older)
			sched_times_read((int32_t)*tid, &thread->reading.times,
					 &thread->timeslices);
	}
	if (is_older)
		usage->explained += process_cpu_time(pid, !usage->events->target->no_inherit);
}

static void update_name(const struct polled_usage *usage, struct polled_thread *thread)
{
	const struct task *task = map_get(&usage->tasks->threads, (uint32_t)thread->usage.tid);

	if (task)
		memcpy(thread->usage.name, task->name, sizeof(thread->usage.name) - 1);
}

static void charge(struct polled_usage *usage, struct polled_thread *thread,
		   struct sched_times gain, bool is_watched)
{
	if (!usage->has_baseline)
		return;
	thread->usage.gain = gain;
	cpu_account_charge(usage->account, &thread->usage);
	usage->account->unwatched += is_watched ? 0 : gain.runtime;
	usage->explained += gain.runtime;
}

/* Returns the thread's run delay since the last poll, or -1 if it is gone. */
static int64_t poll_thread(struct polled_usage *usage, struct polled_thread *thread)
{
	int32_t tid = thread->usage.tid;
	struct sched_times times;
	uint64_t timeslices;

	if (!sched_times_read(tid, &times, &timeslices))
		return thread->may_go ? -1 : 0;
	enum sched_state state = sched_state_read(tid, &usage->tickless_cpus);
	struct sched_times gain =
		sched_reading_advance(&thread->reading, times, clock_now(), state);

	thread->timed_from = thread->reading.taken_at;
	thread->timed = 0;
	thread->missed_a_run = false;
	usage->most_timeslices = MAX(usage->most_timeslices, timeslices - thread->timeslices);
	thread->timeslices = timeslices;
	update_name(usage, thread);
	charge(usage, thread, gain, true);
	return (int64_t)gain.run_delay;
}

static void take_run(struct polled_usage *usage, struct cpu_run run)
{
	struct polled_thread *thread = run.tid ? map_get(&usage->threads, run.tid) : NULL;

	if (!thread || run.end <= thread->timed_from)
		return;
	uint64_t start = MAX(run.start, thread->timed_from);
	/*
	 * A timeslice may have begun before the switch records did, but then the poll found the
	 * thread runnable.
	 */
	bool is_known = run.start || thread->reading.state != STATE_BLOCKED;

	if (is_known && switch_times_cover(&usage->switches, start))
		thread->timed += run.end - start;
	else
		thread->missed_a_run = true;
}

/* Under --no-inherit, the children of a thread that -t names inherit no event. */
static bool is_inherited(const struct target *target, int32_t pid, int32_t parent,
			 uint32_t parent_tid)
{
	return !target->no_inherit ||
	       (pid == parent && (!id_list_contains(&target->tids, parent_tid) ||
				  id_list_contains(&target->pids, (uint32_t)pid)));
}

static void charge_timed(struct polled_usage *usage, struct polled_thread *thread)
{
	struct sched_times gain = { .runtime = thread->timed };

	thread->reading.times.runtime += gain.runtime;
	thread->timed = 0;
	charge(usage, thread, gain, false);
}

/* The thread's time so far belongs to its old comm. A held command has none before its exec. */
static void take_new_name(struct polled_usage *usage, struct cursor body)
{
	cursor_u32(&body); /* the process */
	struct polled_thread *thread = map_get(&usage->threads, cursor_u32(&body));

	if (!thread)
		return;
	update_name(usage, thread);
	if (thread->usage.name[0])
		charge_timed(usage, thread);
}

static void take_exit(struct polled_usage *usage, struct polled_thread *thread)
{
	update_name(usage, thread);
	thread->may_go = true;
	/* It may stay in /proc until it is reaped. Short-lived tasks are too many to poll. */
	bool was_polled = !thread->is_inherited && poll_thread(usage, thread) >= 0;

	thread->is_timed_to_exit =
		was_polled ||
		(!thread->missed_a_run && switch_times_cover(&usage->switches, thread->timed_from));
	charge_timed(usage, thread);
}

void polled_usage_take_record(struct polled_usage *usage, const struct perf_event_header *header,
			      struct cursor body, uint32_t cpu)
{
	take_run(usage, switch_times_take_record(&usage->switches, header, body, cpu));
	if (header->type == PERF_RECORD_COMM)
		take_new_name(usage, body);
	if (header->type != PERF_RECORD_FORK && header->type != PERF_RECORD_EXIT)
		return;
	int32_t pid = (int32_t)cursor_u32(&body);
	int32_t parent = (int32_t)cursor_u32(&body);
	uint32_t tid = cursor_u32(&body);
	uint32_t parent_tid = cursor_u32(&body);
	struct polled_thread *thread = map_get(&usage->threads, tid);

	if (header->type == PERF_RECORD_FORK && map_get(&usage->threads, parent_tid) &&
	    is_inherited(usage->events->target, pid, parent, parent_tid)) {
		thread = add_thread(usage, pid, (int32_t)tid);
		thread->is_inherited = true;
		thread->timed_from = cursor_u64(&body);
	} else if (header->type == PERF_RECORD_EXIT && thread) {
		take_exit(usage, thread);
	}
}

void polled_usage_look_ahead(struct polled_usage *usage)
{
	switch_times_look_ahead(&usage->switches);
}

static uint64_t nanoseconds_in(struct timeval time)
{
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * 1000;
}

static uint64_t read_total(const struct polled_usage *usage)
{
	CLEANUP(free_pointer_at) id_vector pids = { 0 };
	const struct event_set *events = usage->events;
	bool has_children = !events->target->no_inherit;
	struct rusage reaped = { 0 };
	uint64_t total = 0;

	map_each(entry, &usage->threads)
		vector_push(&pids, (uint32_t)((struct polled_thread *)entry->value)->usage.pid);
	id_list_sort_distinct(&pids);
	vector_each(pid, &pids)
		total += process_cpu_time((int32_t)*pid, has_children);
	/* Until the command has been reaped, those would be Sonde's other children. */
	if (events->child && has_children && !procfs_process_is_running(events->child))
		getrusage(RUSAGE_CHILDREN, &reaped);
	return total + nanoseconds_in(reaped.ru_utime) + nanoseconds_in(reaped.ru_stime);
}

typedef VECTOR(struct polled_thread *) polled_threads;

static void share_out(struct polled_usage *usage, const polled_threads *gone, uint64_t rest)
{
	struct polled_thread unknown = { .usage = { .pid = -1, .tid = -1, .name = "[unknown]" } };
	bool has_one_name = true;
	bool are_all_timed = true;

	vector_each(thread, gone) {
		are_all_timed &= (*thread)->is_timed_to_exit;
		has_one_name &= !strcmp((*thread)->usage.name, gone->items[0]->usage.name);
	}
	if (!are_all_timed && !has_one_name) {
		charge(usage, &unknown, (struct sched_times){ .runtime = rest }, false);
		return;
	}
	vector_each(thread, gone)
		charge(usage, *thread, (struct sched_times){ .runtime = rest / gone->count },
		       false);
}

/* Call it just after the threads have been polled. */
static void resume_switches_if_calm(struct polled_usage *usage)
{
	uint64_t now = clock_now();

	if (switch_times_resume(&usage->switches, usage->most_timeslices, now - usage->polled_at)) {
		now = clock_now();
		map_each(entry, &usage->threads)
			((struct polled_thread *)entry->value)->timed_from = now;
	}
	usage->most_timeslices = 0;
	usage->polled_at = now;
}

int32_t polled_usage_poll(struct polled_usage *usage)
{
	/* A child that is reaped during a reading can be in it twice, but not in two of them. */
	uint64_t first = read_total(usage);
	uint64_t second = read_total(usage);
	int32_t most_starved = 0;
	int64_t longest = 0;

	usage->least_total = usage->events->target->tids.count ? 0 : MIN(first, second);
	usage->most_total = MAX(first, second);
	map_each(entry, &usage->threads) {
		struct polled_thread *thread = entry->value;
		int64_t waited = poll_thread(usage, thread);

		thread->is_gone = waited < 0;
		most_starved = waited > longest ? thread->usage.pid : most_starved;
		longest = MAX(longest, waited);
	}
	resume_switches_if_calm(usage);
	if (!usage->has_baseline)
		usage->explained = usage->least_total;
	usage->has_baseline = true;
	return most_starved;
}

void polled_usage_settle(struct polled_usage *usage)
{
	CLEANUP(free_pointer_at) polled_threads gone = { 0 };
	uint64_t total = usage->least_total;

	map_each(entry, &usage->threads) {
		if (((struct polled_thread *)entry->value)->is_gone)
			vector_push(&gone, entry->value);
	}
	share_out(usage, &gone,
		  total > usage->explained + TOTAL_RESOLUTION ? total - usage->explained : 0);
	vector_each(thread, &gone) {
		/* A parent outside the target takes its child's time out of the total. */
		if (!(*thread)->is_inherited && (*thread)->usage.tid == (*thread)->usage.pid)
			usage->explained = MIN(usage->explained, usage->most_total);
		free(map_remove(&usage->threads, (uint32_t)(*thread)->usage.tid));
	}
}
