/*
 * Three sources, from the most detailed to the most complete:
 *
 * - /proc has the scheduler's counters for each thread that is still there at a poll.
 * - An inherited task-clock on each CPU reports each thread's count as it exits, from whichever CPU
 *   that is on. Only the heirs of one event write under one lock, so each event has a ring of its
 *   own. Rings take locked memory, so only the first threads of a few processes get them.
 * - The processes' own clocks, and their times for reaped children, give the total. What the first
 *   two miss of it is the kernel's teardown of tasks, and is split evenly among those that have
 *   exited. If some of those gave no count, it is known to be theirs only if all have one name.
 */
#include "capture/polled_usage.h"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"
#include "kernel/procfs.h"
#include "kernel/sched_times.h"
#include "kernel/system.h"

#define MOST_COUNTED_FAMILIES 8
#define EXIT_RINGS_SIZE_PER_CPU (32 * KIB)
/* /proc rounds the times of reaped children down to 10 ms, for user and system each. */
#define TOTAL_RESOLUTION (20 * MILLISECOND)
#define START_TIME_RESOLUTION (10 * MILLISECOND)
/* The last few to exit may be gone from /proc before their counts are read. */
#define MOST_UNCOUNTED_PERCENT 5

struct polled_thread {
	struct target_record usage; /* for its ids and name */
	struct sched_reading reading;
	uint64_t counted; /* at its exit, on all CPUs */
	bool is_heir;
	bool may_go; /* no record of its exit is still to come */
};

struct exit_ring {
	struct perf_ring ring;
	int counter;
};

struct polled_usage {
	const struct event_set *events;
	struct tasks *tasks;
	struct cpu_account *account;
	struct map threads; /* by id */
	VECTOR(struct exit_ring) exit_rings;
	id_vector tickless_cpus;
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

/* The ring's own event is not inherited, which keeps the kernel from swapping the thread's counts.
 */
static bool add_exit_ring(struct polled_usage *usage, int tid, int cpu, size_t size)
{
	struct perf_event_attr attributes =
		perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
	struct perf_scope scope = { .task = tid };
	struct exit_ring added;

	attributes.exclude_kernel = 1; /* which a clock's count ignores */
	attributes.disabled = 0;
	attributes.inherit = attributes.inherit_stat = 1;
	attributes.inherit_thread = usage->events->target->no_inherit;
	added.counter = perf_open(&attributes, scope, cpu);
	bool works = !perf_ring_init(&added.ring, scope, cpu, size, size) && added.counter >= 0 &&
		     !ioctl(added.counter, PERF_EVENT_IOC_SET_OUTPUT, added.ring.fd);

	vector_push(&usage->exit_rings, added);
	return works;
}

static void close_exit_rings(struct polled_usage *usage, size_t kept)
{
	for (; usage->exit_rings.count > kept; usage->exit_rings.count--) {
		file_close(&vector_last(&usage->exit_rings).counter);
		perf_ring_deinit(&vector_last(&usage->exit_rings).ring);
	}
}

/* On every CPU or on none. */
static bool count_family(struct polled_usage *usage, int tid, size_t size)
{
	size_t before = usage->exit_rings.count;

	vector_each(slot, &usage->events->cpus) {
		if (!add_exit_ring(usage, tid, (int)slot->cpu, size)) {
			close_exit_rings(usage, before);
			return false;
		}
	}
	return true;
}

static void count_families(struct polled_usage *usage)
{
	const struct event_set *events = usage->events;
	uint32_t child = (uint32_t)events->child;
	const uint32_t *pids = child ? &child : events->processes.items;
	size_t count = child ? 1 : MIN(events->processes.count, MOST_COUNTED_FAMILIES);
	size_t smallest = (size_t)getpagesize();
	size_t largest = EXIT_RINGS_SIZE_PER_CPU;

	while (largest * count > EXIT_RINGS_SIZE_PER_CPU && largest > smallest)
		largest /= 2;
	for (size_t i = 0; i < count; i++) {
		size_t size = largest;

		while (size >= smallest && !count_family(usage, (int)pids[i], size))
			size /= 2;
	}
}

struct polled_usage *polled_usage_create(const struct event_set *events, struct tasks *tasks,
					 struct cpu_account *account)
{
	struct polled_usage *usage = NEW(struct polled_usage);

	*usage = (struct polled_usage){ events, tasks, account,
					.started_at = clock_read(CLOCK_REALTIME) };
	system_read_cpus("/sys/devices/system/cpu/nohz_full", &usage->tickless_cpus);
	if (account->period)
		count_families(usage);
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
	close_exit_rings(usage, 0);
	map_each(entry, &usage->threads)
		free(entry->value);
	map_deinit(&usage->threads);
	vector_deinit(&usage->exit_rings);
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
	/* One that has changed its user may have run for long before. */
	bool is_older = procfs_start_time(pid) + START_TIME_RESOLUTION < usage->started_at;

	procfs_list_threads(pid, &tids);
	vector_each(tid, &tids) {
		struct polled_thread *thread = add_thread(usage, pid, (int32_t)*tid);

		thread->may_go = true;
		if (is_older)
			sched_times_read((int32_t)*tid, &thread->reading.times);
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

void polled_usage_refresh(struct polled_usage *usage)
{
	vector_each(each, &usage->exit_rings)
		perf_ring_refresh(&each->ring);
}

static void take_count(struct polled_usage *usage, struct cursor body)
{
	cursor_u32(&body); /* the process */
	struct polled_thread *thread = map_get(&usage->threads, cursor_u32(&body));

	if (!thread)
		return;
	thread->counted += cursor_u64(&body);
	struct sched_times times = { .runtime = thread->counted };

	update_name(usage, thread);
	charge(usage, thread, sched_reading_advance(&thread->reading, times, 0, STATE_BLOCKED),
	       false);
}

void polled_usage_catch_up(struct polled_usage *usage)
{
	struct perf_event_header header;
	struct cursor body;

	vector_each(each, &usage->exit_rings) {
		while (perf_ring_peek(&each->ring, each->ring.position, &header, &body)) {
			if (header.type == PERF_RECORD_READ)
				take_count(usage, body);
			perf_ring_consume(&each->ring, header.size);
		}
	}
}

/* Returns how long it has waited, or -1 if it is gone. */
static int64_t poll_thread(struct polled_usage *usage, struct polled_thread *thread)
{
	int32_t tid = thread->usage.tid;
	struct sched_times times;

	if (!sched_times_read(tid, &times))
		return thread->may_go ? -1 : 0;
	enum sched_state state = sched_state_read(tid, &usage->tickless_cpus);
	struct sched_times gain =
		sched_reading_advance(&thread->reading, times, clock_now(), state);

	update_name(usage, thread);
	charge(usage, thread, gain, true);
	return (int64_t)gain.run_delay;
}

void polled_usage_take_record(struct polled_usage *usage, const struct perf_event_header *header,
			      struct cursor body)
{
	if (header->type != PERF_RECORD_FORK && header->type != PERF_RECORD_EXIT)
		return;
	int32_t pid = (int32_t)cursor_u32(&body);
	int32_t parent = (int32_t)cursor_u32(&body);
	uint32_t tid = cursor_u32(&body);
	uint32_t parent_tid = cursor_u32(&body);
	struct polled_thread *thread = map_get(&usage->threads, tid);

	if (header->type == PERF_RECORD_FORK && map_get(&usage->threads, parent_tid) &&
	    (pid == parent || !usage->events->target->no_inherit)) {
		add_thread(usage, pid, (int32_t)tid)->is_heir = true;
	} else if (header->type == PERF_RECORD_EXIT && thread) {
		update_name(usage, thread);
		/* No count comes for it, but it may linger until it is reaped. */
		if (!thread->is_heir)
			poll_thread(usage, thread);
		thread->may_go = true;
	}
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
	size_t uncounted = 0;

	vector_each(thread, gone) {
		uncounted += (*thread)->is_heir && !(*thread)->counted;
		has_one_name &= !strcmp((*thread)->usage.name, gone->items[0]->usage.name);
	}
	if (!has_one_name && percent(uncounted, gone->count) > MOST_UNCOUNTED_PERCENT) {
		charge(usage, &unknown, (struct sched_times){ .runtime = rest }, false);
		return;
	}
	vector_each(thread, gone)
		charge(usage, *thread, (struct sched_times){ .runtime = rest / gone->count },
		       false);
}

int32_t polled_usage_poll(struct polled_usage *usage)
{
	/* A child that is reaped during a reading can be in it twice, but not in two of them. */
	uint64_t first = read_total(usage);
	uint64_t second = read_total(usage);
	uint64_t total = usage->events->target->tids.count ? 0 : MIN(first, second);
	CLEANUP(free_pointer_at) polled_threads gone = { 0 };
	int32_t most_starved = 0;
	int64_t longest = 0;

	map_each(entry, &usage->threads) {
		struct polled_thread *thread = entry->value;
		int64_t waited = poll_thread(usage, thread);

		if (waited < 0)
			vector_push(&gone, thread);
		most_starved = waited > longest ? thread->usage.pid : most_starved;
		longest = MAX(longest, waited);
	}
	uint64_t rest = total > usage->explained + TOTAL_RESOLUTION ? total - usage->explained : 0;

	share_out(usage, &gone, rest);
	vector_each(thread, &gone) {
		/* A parent outside the target takes its child's time out of the total. */
		if (!(*thread)->is_heir && (*thread)->usage.tid == (*thread)->usage.pid)
			usage->explained = MIN(usage->explained, MAX(first, second));
		free(map_remove(&usage->threads, (uint32_t)(*thread)->usage.tid));
	}
	if (!usage->has_baseline)
		usage->explained = total;
	usage->has_baseline = true;
	return most_starved;
}
