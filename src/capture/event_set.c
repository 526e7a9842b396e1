/*
 * An event that children inherit must be bound to a CPU, so a running process needs one for each
 * thread and CPU. Trackers are apart from samplers because a thread's code may be mapped by a
 * sibling that is not sampled, or on a CPU that is not.
 *
 * A task's clock sets a timer at each switch, which in a virtual machine costs microseconds unless
 * the timer lies beyond the next tick. A new period would not reach the tasks that have inherited
 * an event, so the slow clock is a second event.
 */
#include "capture/event_set.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"
#include "kernel/cgroup.h"
#include "kernel/own_limits.h"
#include "kernel/procfs.h"
#include "kernel/system.h"

#define SMALLEST_RING (16 * KIB)
#define LATEST_WAKE (512 * KIB)
/* Threads may be born faster than they can be listed. */
#define LISTING_LIMIT 32

void event_set_list_processes(const struct event_set *set, id_vector *pids)
{
	struct task_status status;

	vector_each(pid, &set->target->pids)
		vector_push(pids, *pid);
	vector_each(tid, &set->target->tids) {
		bool is_new = procfs_status((int32_t)*tid, &status);

		vector_each(pid, pids)
			is_new = is_new && *pid != (uint32_t)status.pid;
		if (is_new)
			vector_push(pids, (uint32_t)status.pid);
	}
}

/* One thing that is sampled, to try events on. */
static struct perf_scope first_scope(const struct event_set *set)
{
	CLEANUP(free_pointer_at) id_vector tids = { 0 };
	struct task_status status;

	if (set->child)
		return (struct perf_scope){ .task = set->child };
	if (set->target->tids.count)
		return (struct perf_scope){ .task = (int)set->target->tids.items[0] };
	if (!set->target->pids.count)
		return (struct perf_scope){ set->cgroup >= 0 ? set->cgroup : ANY_TASK,
					    set->cgroup >= 0 };
	procfs_list_threads((int32_t)set->target->pids.items[0], &tids);
	vector_each(tid, &tids) {
		if (procfs_status((int32_t)*tid, &status) && status.is_running)
			return (struct perf_scope){ .task = (int)*tid };
	}
	return (struct perf_scope){ .task = (int)set->target->pids.items[0] };
}

/* The kernel gives cgroups a perf_event controller only once some controller has been enabled. */
static struct error *open_cgroup(struct event_set *set)
{
	TRY(cgroup_open(set->target->cgroup, &set->cgroup));
	if (perf_probe(&set->tracker, first_scope(set), (int)set->cpus.items[0]) == ENOENT) {
		set->unfiltered_cgroup = cgroup_id(set->cgroup);
		file_close(&set->cgroup);
	}
	return NULL;
}

struct error *event_set_init(struct event_set *set, const struct target *target, int child,
			     const struct sampling_request *request)
{
	static const struct event_choice usual = { .name = "cpu-clock",
						   .type = PERF_TYPE_SOFTWARE,
						   .config = { PERF_COUNT_SW_CPU_CLOCK } };

	*set = (struct event_set){
		.target = target, .tracker = tracker_attributes(), .cgroup = -1, .child = child
	};
	set->only_follows = request->follower;
	set->may_slow_down = request->records_waits && !target_is_cpu_wide(target) &&
			     !request->events.count && !request->frequency && !request->period;
	own_limits_allow_many_files();
	system_online_cpus(&set->cpus);
	if (target->cgroup)
		TRY(open_cgroup(set));
	for (size_t i = 0; i < MAX(request->events.count, 1); i++) {
		struct sampled_event event;

		TRY(sampled_event_init(&event,
				       request->events.count ? &request->events.items[i] : &usual,
				       request, first_scope(set), (int)set->cpus.items[0]));
		vector_push(&set->events, event);
	}
	return NULL;
}

static void unmap_rings(struct event_set *set)
{
	vector_each(ring, &set->rings)
		perf_ring_deinit(ring);
	vector_deinit(&set->rings);
}

static void close_all(fd_vector *fds)
{
	vector_each(fd, fds)
		file_close(fd);
	vector_deinit(fds);
}

void event_set_deinit(struct event_set *set)
{
	close_all(&set->sampler_fds);
	close_all(&set->slow_fds);
	close_all(&set->switch_fds);
	close_all(&set->tracker_fds);
	unmap_rings(set);
	file_close(&set->cgroup);
	vector_deinit(&set->events);
	vector_deinit(&set->cpus);
	map_deinit(&set->by_id);
}

static int try_rings(struct event_set *set, size_t size, size_t wake_at)
{
	int failure = 0;

	for (size_t i = 0; !failure && i < set->cpus.count; i++) {
		vector_push(&set->rings, { 0 });
		failure = perf_ring_init(&vector_last(&set->rings), (int)set->cpus.items[i], size,
					 wake_at);
	}
	if (failure)
		unmap_rings(set);
	return failure;
}

struct error *event_set_map_rings(struct event_set *set, size_t size, bool wakes_at_once)
{
	for (; size >= SMALLEST_RING; size /= 2) {
		int failure = try_rings(set, size, wakes_at_once ? 1 : MIN(size / 8, LATEST_WAKE));

		if (failure != EPERM && failure != ENOMEM)
			return failure ? explain_open_failure(failure, &set->events.items[0].choice,
							      (struct perf_scope){ 0 })
				       : NULL;
	}
	return error_create("this user has no locked memory left for sample buffers; end other "
			    "profilers, or raise `ulimit -l` or kernel.perf_event_mlock_kb");
}

/* A descriptor for an event that writes to the ring of the set's CPU number `index`, or -1. */
static int open_on_ring(const struct event_set *set, struct perf_event_attr attributes,
			struct perf_scope scope, size_t index, bool is_spare)
{
	attributes.inherit = !target_is_cpu_wide(set->target);
	attributes.enable_on_exec = set->child && !is_spare;
	AUTO_CLOSE int fd = perf_open(&attributes, scope, (int)set->cpus.items[index]);

	return fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, set->rings.items[index].fd)
		       ? -1
		       : file_take(&fd);
}

/* A thread that has exited meanwhile is no failure. */
static struct error *unless_gone(const struct sampled_event *event, struct perf_scope scope)
{
	return errno == ESRCH ? NULL : explain_open_failure(errno, &event->choice, scope);
}

static struct error *open_on_each_ring(struct event_set *set, struct perf_event_attr attributes,
				       struct perf_scope scope, fd_vector *fds)
{
	for (size_t i = 0; i < set->cpus.count; i++) {
		int fd = open_on_ring(set, attributes, scope, i, false);

		if (fd < 0)
			return unless_gone(&set->events.items[0], scope);
		vector_push(fds, fd);
	}
	return NULL;
}

static struct error *open_sampler(struct event_set *set, struct sampled_event *event,
				  struct perf_scope scope, size_t index, bool is_slow)
{
	struct perf_event_attr attributes = event->attributes;
	uint64_t id;

	if (is_slow)
		attributes.sample_freq = SLOW_FREQUENCY;
	AUTO_CLOSE int fd = open_on_ring(set, attributes, scope, index, is_slow);
	fd_vector *fds = is_slow ? &set->slow_fds : &set->sampler_fds;

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &id) ||
	    (event->program >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, event->program)))
		return unless_gone(event, scope);
	map_put(&set->by_id, id, event);
	vector_push(fds, file_take(&fd));
	return NULL;
}

static struct error *open_samplers(struct event_set *set, struct perf_scope scope)
{
	/* On every CPU: a wait that begins on a wanted one may end on any. */
	if (set->reports_switches)
		TRY(open_on_each_ring(set, switch_reporter_attributes(), scope, &set->switch_fds));
	for (size_t i = 0; !set->only_follows && i < set->cpus.count; i++) {
		if (set->target->cpus.count &&
		    !id_list_contains(&set->target->cpus, set->cpus.items[i]))
			continue;
		vector_each(event, &set->events)
			TRY(open_sampler(set, event, scope, i, false));
		if (set->may_slow_down)
			TRY(open_sampler(set, set->events.items, scope, i, true));
	}
	return NULL;
}

static struct error *open_trackers(struct event_set *set, struct perf_scope scope)
{
	size_t first = set->tracker_fds.count;

	TRY(open_on_each_ring(set, set->tracker, scope, &set->tracker_fds));
	for (size_t i = first; !set->child && i < set->tracker_fds.count; i++)
		ioctl(set->tracker_fds.items[i], PERF_EVENT_IOC_ENABLE, 0);
	return NULL;
}

/* A thread whose birth was reported has inherited its events. Opening more would count it twice. */
static void note_heirs(struct event_set *set, struct map *covered)
{
	struct perf_event_header header;
	struct cursor body;

	vector_each(ring, &set->rings) {
		perf_ring_refresh(ring);
		for (uint64_t at = ring->position; perf_ring_peek(ring, at, &header, &body);
		     at += header.size) {
			cursor_u64(&body); /* the process and its parent */
			if (header.type == PERF_RECORD_FORK)
				map_put(covered, cursor_u32(&body), covered);
		}
	}
}

static struct error *open_on_process(struct event_set *set, uint32_t pid)
{
	CLEANUP(free_pointer_at) id_vector tids = { 0 };
	CLEANUP(map_deinit) struct map covered = { 0 };
	bool found_new = true;

	for (int listing = 0; found_new && listing < LISTING_LIMIT; listing++) {
		found_new = false;
		tids.count = 0;
		procfs_list_threads((int32_t)pid, &tids);
		note_heirs(set, &covered);
		vector_each(tid, &tids) {
			struct perf_scope scope = { .task = (int)*tid };

			if (map_get(&covered, *tid))
				continue;
			map_put(&covered, *tid, &covered);
			found_new = true;
			if (id_list_contains(&set->target->pids, pid) ||
			    id_list_contains(&set->target->tids, *tid))
				TRY(open_samplers(set, scope));
			TRY(open_trackers(set, scope));
		}
	}
	set->may_miss_threads |= found_new;
	return NULL;
}

struct error *event_set_open(struct event_set *set)
{
	CLEANUP(free_pointer_at) id_vector pids = { 0 };

	if (!target_names_tasks(set->target)) {
		TRY(open_samplers(set, first_scope(set)));
		TRY(open_trackers(
			set, (struct perf_scope){ .task = set->child ? set->child : ANY_TASK }));
	}
	event_set_list_processes(set, &pids);
	vector_each(pid, &pids)
		TRY(open_on_process(set, *pid));
	return (set->only_follows ? set->tracker_fds : set->sampler_fds).count
		       ? NULL
		       : explain_open_failure(ESRCH, &set->events.items[0].choice,
					      first_scope(set));
}

static void switch_all(const fd_vector *fds, bool is_on)
{
	vector_each(fd, fds)
		ioctl(*fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void event_set_start(const struct event_set *set)
{
	if (set->child)
		return;
	switch_all(&set->switch_fds, true);
	switch_all(&set->sampler_fds, true);
}

void event_set_slow_down(struct event_set *set, bool is_slow)
{
	set->is_slow = is_slow;
	switch_all(is_slow ? &set->sampler_fds : &set->slow_fds, false);
	switch_all(is_slow ? &set->slow_fds : &set->sampler_fds, true);
}

void event_set_stop(const struct event_set *set)
{
	switch_all(set->is_slow ? &set->slow_fds : &set->sampler_fds, false);
	switch_all(&set->switch_fds, false);
	switch_all(&set->tracker_fds, false);
}

struct reading {
	uint64_t count;
	uint64_t lost;
};

static struct reading read_event(int fd)
{
	struct reading reading = { 0 };

	(void)!read(fd, &reading, sizeof(reading));
	return reading;
}

struct event_totals event_set_totals(const struct event_set *set)
{
	struct event_totals totals = { 0 };
	uint64_t id;

	vector_each(fd, &set->sampler_fds) {
		struct reading reading = read_event(*fd);
		const struct sampled_event *event =
			ioctl(*fd, PERF_EVENT_IOC_ID, &id) ? NULL : map_get(&set->by_id, id);

		/* An event with a program writes no samples to its ring. */
		totals.lost_samples += event && event->program < 0 ? reading.lost : 0;
		totals.first_event_count += event == set->events.items ? reading.count : 0;
	}
	vector_each(fd, &set->tracker_fds)
		totals.lost_records += read_event(*fd).lost;
	vector_each(fd, &set->switch_fds)
		totals.lost_switches += read_event(*fd).lost;
	return totals;
}
