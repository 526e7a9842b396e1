#include "capture/counters/counter_set.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "linux/cgroup.h"
#include "linux/event_filter.h"
#include "linux/system.h"

static const struct event_choice dummy = { "dummy", PERF_TYPE_SOFTWARE,
					   .config = { PERF_COUNT_SW_DUMMY }, .user_only = true };

void counted_events_init(struct counted_events *counted, const event_choices *events)
{
	*counted = (struct counted_events){ events, .states = NEW_ARRAY(struct event_state,
									events->count) };
}

void counted_events_deinit(struct counted_events *counted)
{
	for (size_t i = 0; i < counted->events->count; i++)
		vector_deinit(&counted->states[i].pmu_cpus);
	free(counted->states);
}

void counted_events_find_pmu_cpus(struct counted_events *counted)
{
	const struct event_choice *events = counted->events->items;

	for (size_t i = 0; i < counted->events->count; i++) {
		size_t first = 0;

		if (!events[i].core_pmu)
			continue;
		while (!events[first].core_pmu ||
		       strcmp(events[first].core_pmu, events[i].core_pmu) != 0)
			first++;
		counted->states[i].first_of_pmu = first;
		if (first == i)
			system_read_cpus(events[i].cpus_file, &counted->states[i].pmu_cpus);
	}
}

static bool is_unsupported(int number)
{
	return number == ENOENT || number == EOPNOTSUPP || number == ENODEV || number == ENXIO ||
	       number == EINVAL;
}

static struct perf_event_attr counter_attributes(const struct counted_events *counted,
						 const struct event_choice *choice, bool is_leader)
{
	struct perf_event_attr attributes = attributes_for(choice);

	attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attributes.inherit = counted->inherits;
	attributes.inherit_thread = counted->inherits && counted->inherits_threads_only;
	/* A group's members follow their leader. */
	attributes.disabled = is_leader;
	attributes.enable_on_exec = is_leader && counted->awaits_exec;
	return attributes;
}

static int open_counter(struct counted_events *counted, size_t index, struct perf_scope scope,
			int cpu, int leader)
{
	const struct event_choice *choice = &counted->events->items[index];
	struct perf_event_attr attributes = counter_attributes(counted, choice, leader < 0);
	struct event_state *state = &counted->states[index];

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

/* ENODEV may also mean that the CPU is offline, and ENOENT that the cgroup has no controller. */
static bool is_fault_of_scope(int number, const struct event_choice *choice,
			      struct perf_scope scope, int cpu)
{
	struct perf_event_attr attributes = attributes_for(&dummy);

	if (cpu == ANY_CPU || (number != ENODEV && number != ENOENT))
		return false;
	/* The CPU may have come up since, so the probe is for hardware events alone. */
	return (number == ENODEV && !event_is_hardware(choice)) ||
	       perf_probe(&attributes, scope, cpu) == number;
}

static struct error *explain(int number, const struct event_choice *choice, struct perf_scope scope)
{
	struct error *error = scope.is_cgroup && number == ENOENT
				      ? error_create(NO_CGROUP_CONTROLLER)
				      : explain_open_failure(number, choice, scope);

	error->number = number;
	return error;
}

static struct error *open_events(struct counted_events *counted, struct counter_set *set,
				 struct perf_scope scope)
{
	int leader = -1;

	for (size_t i = 0; i < counted->events->count; i++) {
		const struct event_choice *choice = &counted->events->items[i];
		struct event_choice on_cpu;

		leader = choice->follows_leader ? leader : -1;
		if (set->cpu != ANY_CPU &&
		    !event_choice_for_cpu(choice, (uint32_t)set->cpu, &on_cpu))
			continue;
		int fd = open_counter(counted, i, scope, set->cpu, leader);
		int number = fd < 0 ? errno : 0;

		if (fd < 0 &&
		    (!is_unsupported(number) || is_fault_of_scope(number, choice, scope, set->cpu)))
			return explain(number, choice, scope);
		/* ENOENT may only mean that this CPU is of another kind. */
		counted->states[i].is_unsupported |= fd < 0 && number != ENOENT;
		vector_push(&set->counters,
			    { fd, i, .is_leader = leader < 0, .is_refused = fd < 0 });
		if (fd >= 0 && event_filter_set(choice, fd))
			return explain(errno, choice, scope);
		leader = leader < 0 ? fd : leader;
	}
	return NULL;
}

static struct error *open_dummies(struct counted_events *counted, struct counter_set *set,
				  struct perf_scope scope)
{
	struct perf_event_attr attributes = counter_attributes(counted, &dummy, true);

	for (size_t i = 0; i < counted->events->count; i++) {
		vector_each(cpu, &counted->states[i].pmu_cpus) {
			int fd = perf_open(&attributes, scope, (int)*cpu);

			if (fd < 0)
				return explain(errno, &counted->events->items[i], scope);
			vector_push(&set->counters, { fd, i, .is_leader = true, .is_dummy = true });
		}
	}
	return NULL;
}

struct error *counter_set_open(struct counter_set *set, struct counted_events *counted,
			       struct perf_scope scope)
{
	struct error *error = open_events(counted, set, scope);

	error = error ? error : open_dummies(counted, set, scope);
	if (error)
		counter_set_deinit(set);
	return error;
}

void counter_set_deinit(struct counter_set *set)
{
	vector_each(counter, &set->counters)
		file_close(&counter->fd);
	vector_deinit(&set->counters);
}

void counter_set_start(const struct counter_set *set)
{
	vector_each(counter, &set->counters) {
		if (counter->is_leader && counter->fd >= 0)
			ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
	}
}

static void fetch(struct counter *counter)
{
	struct counter_reading now;

	if (counter->fd < 0 || read(counter->fd, &now, sizeof(now)) != sizeof(now))
		return;
	counter->unread.value += now.value - counter->last.value;
	counter->unread.enabled += now.enabled - counter->last.enabled;
	counter->unread.running += now.running - counter->last.running;
	counter->last = now;
}

void counter_set_fetch(struct counter_set *set)
{
	vector_each(counter, &set->counters)
		fetch(counter);
}

void counter_set_retire(struct counter_set *set)
{
	counter_set_fetch(set);
	vector_each(counter, &set->counters)
		file_close(&counter->fd);
	set->is_retired = true;
}
