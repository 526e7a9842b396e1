#include "capture/counters.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"
#include "capture/sampling.h"
#include "kernel/cgroup.h"
#include "kernel/procfs.h"
#include "kernel/system.h"

struct counter {
	int fd;
	int cpu;
	size_t event;
	bool is_leader;
	struct counter_reading last;
};

struct event_state {
	bool lacks_kernel;
	bool is_unsupported;
};

struct counters {
	const struct target *target;
	const event_choices *events;
	struct event_state *states;
	int child;
	id_vector cpus; /* empty if the target is tasks */
	VECTOR(struct counter) open;
};

static bool is_unsupported(int number)
{
	return number == ENOENT || number == EOPNOTSUPP || number == ENODEV || number == ENXIO ||
	       number == EINVAL;
}

static int open_counter(struct counters *counters, size_t index, struct perf_scope scope, int cpu,
			int leader)
{
	const struct event_choice *choice = &counters->events->items[index];
	struct perf_event_attr attributes = attributes_for(choice);
	struct event_state *state = &counters->states[index];

	attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attributes.inherit = cpu == ANY_CPU;
	/* A group's members follow their leader. */
	attributes.disabled = leader < 0;
	attributes.enable_on_exec = leader < 0 && counters->child;
	attributes.exclude_kernel |= state->lacks_kernel;
	int fd = perf_open_in_group(&attributes, scope, cpu, leader);

	if (fd >= 0 || errno != EACCES || attributes.exclude_kernel || choice->kernel_only)
		return fd;
	attributes.exclude_kernel = 1;
	fd = perf_open_in_group(&attributes, scope, cpu, leader);
	state->lacks_kernel = fd >= 0;
	if (fd < 0 && errno == EINVAL)
		errno = EACCES;
	return fd;
}

/* A PMU that serves a whole socket names the CPU that stands for it. */
static bool runs_on(const struct event_choice *choice, int cpu)
{
	struct event_choice on_cpu;

	return cpu == ANY_CPU || event_choice_for_cpu(choice, (uint32_t)cpu, &on_cpu);
}

static struct error *open_all(struct counters *counters, struct perf_scope scope, int cpu)
{
	int leader = -1;

	for (size_t i = 0; i < counters->events->count; i++) {
		const struct event_choice *choice = &counters->events->items[i];

		leader = choice->follows_leader ? leader : -1;
		if (!runs_on(choice, cpu))
			continue;
		int fd = open_counter(counters, i, scope, cpu, leader);

		if (fd < 0 && errno == ESRCH)
			return NULL;
		if (fd < 0 && (!is_unsupported(errno) ||
			       (scope.is_cgroup && choice->type == PERF_TYPE_SOFTWARE)))
			return scope.is_cgroup && errno == ENOENT
				       ? error_create(NO_CGROUP_CONTROLLER)
				       : explain_open_failure(errno, choice, scope);
		counters->states[i].is_unsupported |= fd < 0;
		if (fd >= 0)
			vector_push(&counters->open,
				    { .fd = fd, .cpu = cpu, .event = i, .is_leader = leader < 0 });
		leader = leader < 0 ? fd : leader;
	}
	return NULL;
}

static struct error *open_on_cpus(struct counters *counters)
{
	const struct target *target = counters->target;
	AUTO_CLOSE int cgroup = -1;

	if (target->cgroup)
		TRY(cgroup_open(target->cgroup, &cgroup));
	vector_each(cpu, &target->cpus)
		vector_push(&counters->cpus, *cpu);
	if (!counters->cpus.count)
		system_online_cpus(&counters->cpus);
	vector_each(cpu, &counters->cpus)
		TRY(open_all(counters,
			     (struct perf_scope){ target->cgroup ? cgroup : ANY_TASK,
						  target->cgroup != NULL },
			     (int)*cpu));
	return NULL;
}

static struct error *open_on_tasks(struct counters *counters)
{
	const struct target *target = counters->target;
	CLEANUP(free_pointer_at) id_vector tids = { 0 };

	if (target->cpus.count)
		return error_usage(
			"when counting, -C does not go with -p or -t; choose one kind of target");
	if (counters->child)
		vector_push(&tids, (uint32_t)counters->child);
	vector_each(pid, &target->pids)
		procfs_list_threads((int32_t)*pid, &tids);
	vector_each(tid, &target->tids) {
		struct task_status status;

		if (procfs_status((int32_t)*tid, &status) &&
		    !id_list_contains(&target->pids, (uint32_t)status.pid))
			vector_push(&tids, *tid);
	}
	vector_each(tid, &tids)
		TRY(open_all(counters, (struct perf_scope){ .task = (int)*tid }, ANY_CPU));
	return NULL;
}

struct error *counters_create(const struct target *target, int child, const event_choices *events,
			      struct counters **counters)
{
	*counters = NEW(struct counters);
	**counters =
		(struct counters){ target, events, NEW_ARRAY(struct event_state, events->count),
				   .child = child };
	struct error *error =
		target_is_cpu_wide(target) ? open_on_cpus(*counters) : open_on_tasks(*counters);

	if (error)
		counters_destroy(TAKE(*counters));
	return error;
}

void counters_destroy(struct counters *counters)
{
	if (!counters)
		return;
	vector_each(counter, &counters->open)
		file_close(&counter->fd);
	vector_deinit(&counters->open);
	vector_deinit(&counters->cpus);
	free(counters->states);
	free(counters);
}

void counters_start(const struct counters *counters)
{
	vector_each(counter, &counters->open) {
		if (counter->is_leader && !counters->child)
			ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
	}
}

bool counters_lack_kernel(const struct counters *counters)
{
	for (size_t i = 0; i < counters->events->count; i++) {
		if (counters->states[i].lacks_kernel)
			return true;
	}
	return false;
}

static void add_counts(const struct counters *counters, size_t slots, bool by_cpu,
		       struct arena *arena, count_vector *counts)
{
	for (size_t i = 0; i < counters->events->count; i++) {
		const struct event_choice *choice = &counters->events->items[i];
		AUTO_FREE char *name = string_format("%s%s", choice->name,
						     counters->states[i].lacks_kernel ? ":u" : "");
		const char *unit = event_is_clock(choice) ? "msec" : choice->unit;

		for (size_t slot = 0; slot < slots; slot++)
			vector_push(counts,
				    { arena_copy_text(arena, name, strlen(name)), unit ? unit : "",
				      by_cpu ? (int)counters->cpus.items[slot] : -1,
				      .is_supported = !counters->states[i].is_unsupported });
	}
}

struct sum {
	double value;
	uint64_t enabled;
	uint64_t running;
};

/* Each counter is scaled by its own share of time, before they are added up. */
static void read_into(struct counter *counter, struct sum *sum)
{
	struct counter_reading now;

	if (read(counter->fd, &now, sizeof(now)) != sizeof(now))
		return;
	struct counter_reading change = { now.value - counter->last.value,
					  now.enabled - counter->last.enabled,
					  now.running - counter->last.running };

	counter->last = now;
	sum->value += counter_reading_scaled(change);
	sum->enabled += change.enabled;
	sum->running += change.running;
}

void counters_read(struct counters *counters, bool by_cpu, struct arena *arena,
		   count_vector *counts)
{
	size_t slots = by_cpu ? counters->cpus.count : 1;
	AUTO_FREE struct sum *sums = NEW_ARRAY(struct sum, slots * counters->events->count);

	if (!counts->count)
		add_counts(counters, slots, by_cpu, arena, counts);
	vector_each(counter, &counters->open) {
		size_t slot = 0;

		while (by_cpu && (int)counters->cpus.items[slot] != counter->cpu)
			slot++;
		read_into(counter, &sums[counter->event * slots + slot]);
	}
	for (size_t i = 0; i < counts->count; i++) {
		const struct event_choice *choice = &counters->events->items[i / slots];
		double scale = event_is_clock(choice) ? 1e-6 : choice->scale;
		struct count *count = &counts->items[i];

		/* A task that slept throughout has truly counted nothing. */
		if (count->is_supported && (sums[i].running || !sums[i].enabled))
			series_add(&count->values, sums[i].value * (scale > 0 ? scale : 1));
		series_add(&count->enabled, (double)sums[i].enabled);
		series_add(&count->running, (double)sums[i].running);
	}
}
