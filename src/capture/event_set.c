/*
 * Tracking events are per-CPU where they can be, like the clocks. Their number then does not grow
 * with the target, and its forks and context switches pay nothing for them. But BPF cannot filter
 * side-band records, so these events are bound to the cgroup that holds the target. Where no cgroup
 * serves, a small target gets per-task tracking events, and only a large one makes Sonde read the
 * whole machine's records.
 */
#include "capture/event_set.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"
#include "capture/cpu_events.h"
#include "capture/task_events.h"
#include "linux/cgroup.h"
#include "linux/event_filter.h"
#include "linux/procfs.h"
#include "linux/rlimits.h"
#include "linux/system.h"

#define SMALLEST_RING (16 * KIB)
#define LATEST_WAKE (512 * KIB)
/* A target is small up to these. Each of its forks copies an event for each CPU. */
#define MOST_TASK_TRACKERS 1024
#define MOST_CPUS_FOR_TASK_TRACKERS 8

/* A task or cgroup of the target, to probe events on. */
static struct perf_scope first_scope(const struct event_set *set)
{
	CLEANUP(free_pointer_at) id_vector tids = { 0 };
	struct task_status status;

	if (set->child)
		return (struct perf_scope){ .task = set->child };
	if (set->target->tids.count)
		return (struct perf_scope){ .task = (int)set->target->tids.items[0] };
	if (set->target->user && !set->target->pids.count)
		return OWN_SCOPE;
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
static bool can_keep_to(const struct event_set *set, int cgroup)
{
	int last_online = (int)set->generations.count - 1;

	return perf_probe(&set->tracker, (struct perf_scope){ cgroup, true }, last_online) !=
	       ENOENT;
}

static struct error *open_cgroup(struct event_set *set)
{
	TRY(cgroup_open(set->target->cgroup, &set->cgroup));
	if (!can_keep_to(set, set->cgroup)) {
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
	CLEANUP(free_pointer_at) id_vector present = { 0 };
	CLEANUP(free_pointer_at) id_vector online = { 0 };

	*set = (struct event_set){ .target = target,
				   .tracker = tracker_attributes(),
				   .cgroup = -1,
				   .tracked_cgroup = -1,
				   .only_tracks = request->tracking_client,
				   .lacks_new_threads =
					   target->no_inherit && !perf_has_inherit_thread(),
				   .starts_at_exec = child && !request->delay,
				   .child = child };
	rlimits_allow_many_files();
	cpu_generations_read(&set->generations);
	system_online_cpus(&online);
	system_present_cpus(&present);
	vector_each(cpu, &present)
		vector_push(&set->cpus, { *cpu, .ring.fd = -1 });
	if (target->cgroup)
		TRY(open_cgroup(set));
	for (size_t i = 0; i < MAX(request->events.count, 1); i++) {
		struct sampled_event event;

		TRY(sampled_event_init(
			&event, request->events.count ? &request->events.items[i] : &usual, request,
			first_scope(set), target->cpus.count ? &target->cpus : &online));
		event.is_per_cpu = target_is_cpu_wide(target);
		vector_push(&set->events, event);
	}
	return NULL;
}

static void unmap_rings(struct event_set *set)
{
	vector_each(slot, &set->cpus)
		perf_ring_deinit(&slot->ring);
}

void event_set_deinit(struct event_set *set)
{
	event_set_stop(set);
	unmap_rings(set);
	file_close(&set->cgroup);
	file_close(&set->tracked_cgroup);
	free(set->tracked_name);
	vector_deinit(&set->events);
	vector_deinit(&set->cpus);
	vector_deinit(&set->generations);
	vector_deinit(&set->processes);
	map_deinit(&set->by_id);
}

static int try_rings(struct event_set *set)
{
	int failure = 0;

	for (size_t i = 0; !failure && i < set->cpus.count; i++)
		failure = perf_ring_init(&set->cpus.items[i].ring, (int)set->cpus.items[i].cpu,
					 set->ring_size, set->wake_at);
	if (failure)
		unmap_rings(set);
	return failure;
}

struct error *event_set_map_rings(struct event_set *set, size_t size, bool wakes_at_once)
{
	for (set->ring_size = size; set->ring_size >= SMALLEST_RING; set->ring_size /= 2) {
		set->wake_at = wakes_at_once ? 1 : MIN(set->ring_size / 8, LATEST_WAKE);
		int failure = try_rings(set);

		if (failure != EPERM && failure != ENOMEM)
			return failure ? explain_open_failure(failure, &set->events.items[0].choice,
							      OWN_SCOPE)
				       : NULL;
	}
	return error_create("this user has no locked memory left for sample buffers; end other "
			    "profilers, or raise `ulimit -l` or kernel.perf_event_mlock_kb");
}

static int add_event(const struct cpu_slot *slot, struct perf_event_attr attributes,
		     struct perf_scope scope, const struct sampled_event *sampler, fd_vector *fds)
{
	bool is_enabled = !attributes.disabled;

	/* Else it could fire before its ring and its filter are in place. */
	attributes.disabled = 1;
	AUTO_CLOSE int fd = perf_open(&attributes, scope, (int)slot->cpu);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, slot->ring.fd) ||
	    (sampler && sampler->program >= 0 &&
	     ioctl(fd, PERF_EVENT_IOC_SET_BPF, sampler->program)) ||
	    (sampler && event_filter_set(&sampler->choice, fd)) ||
	    (is_enabled && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0)))
		return errno;
	vector_push(fds, file_take(&fd));
	return 0;
}

int event_set_add(const struct cpu_slot *slot, struct perf_event_attr attributes,
		  struct perf_scope scope, fd_vector *fds)
{
	return add_event(slot, attributes, scope, NULL, fds);
}

static uint64_t id_of(int fd)
{
	uint64_t id = 0;

	ioctl(fd, PERF_EVENT_IOC_ID, &id);
	return id;
}

int event_set_add_sampler(struct event_set *set, const struct cpu_slot *slot,
			  struct sampled_event *event, struct perf_event_attr attributes,
			  struct perf_scope scope, fd_vector *fds)
{
	if (!sampled_event_adapt(event, slot->cpu, &attributes))
		return 0;
	int failure = add_event(slot, attributes, scope, event, fds);

	if (!failure)
		map_put(&set->by_id, id_of(vector_last(fds)), event);
	/* On a hybrid CPU, that is the answer on the other kind of core. */
	return failure == ENOENT && event_is_hardware(&event->choice) ? 0 : failure;
}

static uint64_t read_lost(int fd)
{
	struct {
		uint64_t count;
		uint64_t lost;
	} reading = { 0 };

	(void)!read(fd, &reading, sizeof(reading));
	return reading.lost;
}

uint64_t event_set_lost_switches(const struct event_set *set)
{
	uint64_t lost = set->losses.switches;

	vector_each(fd, &set->of_tasks.switch_events)
		lost += read_lost(*fd);
	vector_each(slot, &set->cpus) {
		vector_each(fd, &slot->own.switch_events)
			lost += read_lost(*fd);
	}
	return lost;
}

static bool may_have_overflowed(const struct event_set *set, const struct event_fds *owner)
{
	vector_each(slot, &set->cpus) {
		if ((owner == &slot->own || owner == &set->of_tasks) && slot->ring.control &&
		    perf_ring_may_have_overflowed(&slot->ring))
			return true;
	}
	return false;
}

void event_set_close(struct event_set *set, struct event_fds *owner, fd_vector *fds)
{
	vector_each(fd, fds)
		ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
	/* Some kernels count as lost the ticks that a late timer skips, even on an idle CPU. */
	bool clocks_may_lose = fds->count && may_have_overflowed(set, owner);

	vector_each(fd, fds) {
		const struct sampled_event *event =
			fds == &owner->samplers ? map_get(&set->by_id, id_of(*fd)) : NULL;

		if (!event)
			*(fds == &owner->trackers ? &set->losses.records : &set->losses.switches) +=
				read_lost(*fd);
		else if (event->has_own_stacks)
			map_remove(&set->by_id, id_of(*fd));
		/* Its ring may still hold samples, so its id stays known. */
		else if (clocks_may_lose || !event_is_clock(&event->choice))
			set->losses.samples += read_lost(*fd);
		file_close(fd);
	}
	vector_deinit(fds);
}

void event_set_stop(struct event_set *set)
{
	set->is_started = set->tracks_by_cpu = false;
	vector_each(slot, &set->cpus)
		event_set_close(set, &slot->own, &slot->own.samplers);
	event_set_close(set, &set->of_tasks, &set->of_tasks.samplers);
	event_set_close(set, &set->of_tasks, &set->of_tasks.switch_events);
	event_set_close(set, &set->of_tasks, &set->of_tasks.trackers);
	vector_each(slot, &set->cpus) {
		event_set_close(set, &slot->own, &slot->own.switch_events);
		event_set_close(set, &slot->own, &slot->own.trackers);
	}
}

bool event_set_samples_by_task(const struct event_set *set)
{
	bool does = set->reports_switches && !target_is_cpu_wide(set->target);

	vector_each(event, &set->events)
		does |= !event->is_per_cpu;
	return does;
}

static struct error *update_cpus(struct event_set *set)
{
	vector_each(slot, &set->cpus)
		TRY(cpu_events_update(set, slot));
	return NULL;
}

/*
 * Takes over `name`, which may be NULL. False if the tracking events would cover the whole machine.
 */
static bool keep_trackers_to(struct event_set *set, char *name)
{
	free(set->tracked_name);
	set->tracked_name = name;
	file_close(&set->tracked_cgroup);
	if (name && strcmp(name, "/") != 0 && set->marked->has_cheap_cgroup_events &&
	    !error_discard(cgroup_open(name, &set->tracked_cgroup)) &&
	    can_keep_to(set, set->tracked_cgroup))
		return true;
	free(TAKE(set->tracked_name));
	file_close(&set->tracked_cgroup);
	return false;
}

static size_t count_threads(const id_vector *pids)
{
	CLEANUP(free_pointer_at) id_vector tids = { 0 };

	vector_each(pid, pids)
		procfs_list_threads((int32_t)*pid, &tids);
	return tids.count;
}

static bool is_small(const struct event_set *set, const id_vector *pids)
{
	return set->cpus.count <= MOST_CPUS_FOR_TASK_TRACKERS &&
	       count_threads(pids) * set->cpus.count <= MOST_TASK_TRACKERS;
}

static void list_processes(const struct event_set *set, id_vector *pids)
{
	target_list_processes(set->target, pids);
	target_add_owners_of_threads(set->target, pids);
	if (set->child)
		vector_push(pids, (uint32_t)set->child);
}

static bool prefers_cpu_trackers(struct event_set *set)
{
	CLEANUP(free_pointer_at) id_vector pids = { 0 };
	char *common = NULL;

	if (!set->marked || event_set_samples_by_task(set))
		return false;
	list_processes(set, &pids);
	vector_each(pid, &pids)
		cgroup_widen_to((int32_t)*pid, &common);
	return keep_trackers_to(set, common) || !is_small(set, &pids);
}

/* A thread would then have its sampling events, a tracking event and a switch event on each CPU. */
static bool can_afford_switch_events(const struct event_set *set)
{
	CLEANUP(free_pointer_at) id_vector pids = { 0 };

	list_processes(set, &pids);
	return count_threads(&pids) * set->cpus.count * (set->events.count + 2) <
	       (size_t)sysconf(_SC_OPEN_MAX) / 2;
}

struct error *event_set_open(struct event_set *set)
{
	set->times_switches = set->times_switches && can_afford_switch_events(set);
	set->tracks_by_cpu = target_is_cpu_wide(set->target) || prefers_cpu_trackers(set);
	TRY(update_cpus(set));
	if (target_is_cpu_wide(set->target))
		procfs_list_processes(&set->processes);
	else if (set->tracks_by_cpu)
		list_processes(set, &set->processes);
	else if (set->child)
		return task_events_open_on_child(set);
	else
		TRY(task_events_open(set, set->target, &set->processes));
	if (set->tracks_by_cpu || set->of_tasks.trackers.count)
		return NULL;
	return set->refused_count
		       ? error_create("this user may not profile those processes; run with sudo")
		       : explain_open_failure(rlimits_probe_files(1) ?: ESRCH,
					      &set->events.items[0].choice, first_scope(set));
}

static void enable_all(const fd_vector *fds, bool is_enabled)
{
	vector_each(fd, fds)
		ioctl(*fd, is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void event_set_enable_switch_events(const struct event_set *set, bool is_enabled)
{
	enable_all(&set->of_tasks.switch_events, is_enabled);
}

struct error *event_set_start(struct event_set *set)
{
	set->is_started = true;
	if (!set->starts_at_exec) {
		enable_all(&set->of_tasks.switch_events, true);
		enable_all(&set->of_tasks.samplers, true);
	}
	return update_cpus(set);
}

/* Moves tracking to per-CPU events, when per-task ones cannot cover the target any longer. */
static struct error *track_by_cpu(struct event_set *set)
{
	if (set->tracks_by_cpu || !set->marked || event_set_samples_by_task(set))
		return NULL;
	set->tracks_by_cpu = true;
	TRY(update_cpus(set));
	event_set_close(set, &set->of_tasks, &set->of_tasks.trackers);
	return NULL;
}

/* For a CPU that was not even present at the start. */
static struct error *add_slot(struct event_set *set, uint32_t cpu)
{
	struct cpu_slot added = { .cpu = cpu };

	vector_each(slot, &set->cpus) {
		if (slot->cpu == cpu)
			return NULL;
	}
	int failure = perf_ring_init(&added.ring, (int)cpu, set->ring_size, set->wake_at);

	if (failure) {
		perf_ring_deinit(&added.ring);
		return error_system(failure, "cannot map a buffer for CPU %u", cpu);
	}
	vector_push(&set->cpus, added);
	return track_by_cpu(set);
}

struct error *event_set_follow_cpus(struct event_set *set, id_vector *arrived)
{
	CLEANUP(free_pointer_at) cpu_generations earlier = set->generations;

	set->generations = (cpu_generations){ 0 };
	cpu_generations_read(&set->generations);
	for (uint32_t cpu = 0; cpu < set->generations.count; cpu++) {
		uint64_t generation = cpu_generation(&set->generations, cpu);

		if (!generation || generation == cpu_generation(&earlier, cpu))
			continue;
		vector_push(arrived, cpu);
		TRY(add_slot(set, cpu));
	}
	return update_cpus(set);
}

/* systemd removes a service's cgroup at a restart, and makes another of the same name. */
static bool is_tracked_cgroup_gone(const struct event_set *set)
{
	return faccessat(set->tracked_cgroup, "cgroup.procs", F_OK, 0) != 0;
}

static bool widen_trackers_to(struct event_set *set, int32_t pid)
{
	AUTO_FREE char *common = set->tracked_name ? string_copy(set->tracked_name) : NULL;

	if (!common || !(cgroup_widen_to(pid, &common) || is_tracked_cgroup_gone(set)))
		return false;
	keep_trackers_to(set, TAKE(common));
	error_discard(cpu_events_retrack(set));
	return true;
}

bool event_set_track(struct event_set *set, int32_t pid, bool was_inherited)
{
	CLEANUP(target_deinit) struct target family = { .no_inherit = set->target->no_inherit };
	CLEANUP(free_pointer_at) id_vector covered = { 0 };

	if (set->tracks_by_cpu)
		return widen_trackers_to(set, pid) || !was_inherited;
	if (was_inherited || !set->of_tasks.trackers.count)
		return false;
	vector_push(&family.pids, (uint32_t)pid);
	error_discard(task_events_open(set, &family, &covered));
	if (set->of_tasks.trackers.count > MOST_TASK_TRACKERS)
		error_discard(track_by_cpu(set));
	return true;
}
