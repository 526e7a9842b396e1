/*
 * Counters are opened in sets: all of the events for one thread, or for one CPU.
 *
 * The kernel ends a CPU's counters when it goes offline. Its set is then retired, which keeps what
 * it had counted until the next read, and a new set is opened once the CPU is back.
 *
 * A user's new process may have inherited counters or not: an orphan looks like one that another
 * user started. So all sets are retired and opened anew for it, and nothing is counted twice.
 *
 * A count is scaled by the time that its counter could have run over the time that it did. For a
 * thread on a hybrid CPU, the kernel's time enabled includes the time on the other kind of core,
 * and scaling by that would invent counts. So such a set also has a dummy event bound to each CPU,
 * whose time running is the thread's time there. Rejected: adding up the PMUs' times running, which
 * is wrong once one of them is multiplexed; and a pinned hardware event, which takes a counter.
 */
#include "capture/counters.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/text.h"
#include "capture/sampling.h"
#include "capture/thread_listing.h"
#include "kernel/cgroup.h"
#include "kernel/cpu_hotplug.h"
#include "kernel/own_limits.h"
#include "kernel/system.h"

/* For reading /proc and writing the output while it counts. */
#define SPARE_FILES 4
/* Those, and all that Sonde has open besides its counters. */
#define OWN_FILES 32
/* Counters are started and read one after another, so their times differ by up to one part in: */
#define TIME_PRECISION 1000
/* A user's processes are listed this often, or less where that would take more of a CPU. */
#define LISTING_INTERVAL (100 * MILLISECOND)
#define LISTING_TIME_PERCENT 2

struct counter {
	int fd; /* -1 if it was refused, or has been retired */
	size_t event;
	bool is_leader;
	bool is_refused;
	bool is_dummy; /* it only measures time on one CPU of that event's PMU */
	struct counter_reading last;
	struct counter_reading unread;
};

struct counter_set {
	int cpu;
	uint64_t generation; /* of that CPU */
	bool is_retired;
	VECTOR(struct counter) counters;
};

struct event_state {
	bool lacks_kernel;
	bool is_unsupported; /* by some CPU or thread that should have it */
	size_t first_of_pmu; /* the first event with the same core PMU */
	id_vector pmu_cpus;  /* in that first event alone, if the target is tasks */
};

struct counters {
	const struct target *target;
	const event_choices *events;
	struct event_state *states;
	bool awaits_exec;
	bool has_started;
	int cgroup;
	struct counter_gaps gaps;
	VECTOR(struct counter_set) sets;
	/* As of the sets that are open: */
	cpu_generations generations;
	struct thread_listing listing;
};

static const struct event_choice dummy = { "dummy", PERF_TYPE_SOFTWARE,
					   .config = { PERF_COUNT_SW_DUMMY }, .user_only = true };

void count_rows_deinit(struct count_rows *rows)
{
	vector_deinit(&rows->counts);
	vector_deinit(&rows->keys);
	arena_deinit(&rows->names);
	*rows = (struct count_rows){ 0 };
}

static bool is_unsupported(int number)
{
	return number == ENOENT || number == EOPNOTSUPP || number == ENODEV || number == ENXIO ||
	       number == EINVAL;
}

static struct perf_event_attr counter_attributes(const struct counters *counters,
						 const struct event_choice *choice, bool is_leader)
{
	struct perf_event_attr attributes = attributes_for(choice);

	attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attributes.inherit =
		!target_is_cpu_wide(counters->target) && !counters->gaps.lacks_new_threads;
	attributes.inherit_thread = attributes.inherit && counters->target->no_inherit;
	/* A group's members follow their leader. */
	attributes.disabled = is_leader;
	attributes.enable_on_exec = is_leader && counters->awaits_exec;
	return attributes;
}

static int open_counter(struct counters *counters, size_t index, struct perf_scope scope, int cpu,
			int leader)
{
	const struct event_choice *choice = &counters->events->items[index];
	struct perf_event_attr attributes = counter_attributes(counters, choice, leader < 0);
	struct event_state *state = &counters->states[index];

	attributes.exclude_kernel |= state->lacks_kernel;
	int fd = perf_open_in_group(&attributes, scope, cpu, leader);

	if (fd >= 0 || errno != EACCES || attributes.exclude_kernel || choice->kernel_only)
		return fd;
	attributes.exclude_kernel = 1;
	fd = perf_open_in_group(&attributes, scope, cpu, leader);
	state->lacks_kernel = fd >= 0;
	counters->gaps.lacks_kernel |= state->lacks_kernel;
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

/* The error has the errno, and so tells a task that is gone or a CPU that is offline. */
static struct error *explain(int number, const struct event_choice *choice, struct perf_scope scope)
{
	struct error *error = scope.is_cgroup && number == ENOENT
				      ? error_create(NO_CGROUP_CONTROLLER)
				      : explain_open_failure(number, choice, scope);

	error->number = number;
	return error;
}

static struct error *open_events(struct counters *counters, struct counter_set *set,
				 struct perf_scope scope)
{
	int leader = -1;

	for (size_t i = 0; i < counters->events->count; i++) {
		const struct event_choice *choice = &counters->events->items[i];
		struct event_choice on_cpu;

		leader = choice->follows_leader ? leader : -1;
		if (set->cpu != ANY_CPU &&
		    !event_choice_for_cpu(choice, (uint32_t)set->cpu, &on_cpu))
			continue;
		int fd = open_counter(counters, i, scope, set->cpu, leader);
		int number = fd < 0 ? errno : 0;

		if (fd < 0 &&
		    (!is_unsupported(number) || is_fault_of_scope(number, choice, scope, set->cpu)))
			return explain(number, choice, scope);
		/* ENOENT may only mean that this CPU is of another kind. */
		counters->states[i].is_unsupported |= fd < 0 && number != ENOENT;
		vector_push(&set->counters,
			    { fd, i, .is_leader = leader < 0, .is_refused = fd < 0 });
		leader = leader < 0 ? fd : leader;
	}
	return NULL;
}

static struct error *open_dummies(struct counters *counters, struct counter_set *set,
				  struct perf_scope scope)
{
	struct perf_event_attr attributes = counter_attributes(counters, &dummy, true);

	for (size_t i = 0; i < counters->events->count; i++) {
		vector_each(cpu, &counters->states[i].pmu_cpus) {
			int fd = perf_open(&attributes, scope, (int)*cpu);

			if (fd < 0)
				return explain(errno, &counters->events->items[i], scope);
			vector_push(&set->counters, { fd, i, .is_leader = true, .is_dummy = true });
		}
	}
	return NULL;
}

static void counter_set_deinit(struct counter_set *set)
{
	vector_each(counter, &set->counters)
		file_close(&counter->fd);
	vector_deinit(&set->counters);
}

static void start_set(const struct counter_set *set)
{
	vector_each(counter, &set->counters) {
		if (counter->is_leader && counter->fd >= 0)
			ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
	}
}

static struct error *add_set(struct counters *counters, struct perf_scope scope, int cpu,
			     uint64_t generation)
{
	struct counter_set set = { cpu, .generation = generation };
	struct error *error = open_events(counters, &set, scope);

	error = error ? error : open_dummies(counters, &set, scope);
	if (error) {
		counter_set_deinit(&set);
		return error;
	}
	if (counters->has_started)
		start_set(&set);
	vector_push(&counters->sets, set);
	return NULL;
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

static void retire(struct counter_set *set)
{
	vector_each(counter, &set->counters)
		fetch(counter);
	vector_each(counter, &set->counters)
		file_close(&counter->fd);
	set->is_retired = true;
}

static bool is_wanted(const struct counters *counters, uint32_t cpu)
{
	return !counters->target->cpus.count || id_list_contains(&counters->target->cpus, cpu);
}

/* The kernel hands a whole socket's PMU on to another CPU, so then every set may be out of date. */
static bool has_socket_event(const struct counters *counters)
{
	vector_each(choice, counters->events) {
		if (choice->cpus_file && !choice->core_pmu)
			return true;
	}
	return false;
}

static struct error *open_on_cpus(struct counters *counters, const cpu_generations *present)
{
	struct perf_scope scope = { counters->cgroup < 0 ? ANY_TASK : counters->cgroup,
				    counters->cgroup >= 0 };
	CLEANUP(free_pointer_at) cpu_generations earlier = counters->generations;

	counters->generations = (cpu_generations){ 0 };
	earlier.count = has_socket_event(counters) ? 0 : earlier.count;
	vector_each(set, &counters->sets) {
		uint32_t cpu = (uint32_t)set->cpu;

		if (!set->is_retired &&
		    (!earlier.count || set->generation != cpu_generation(present, cpu))) {
			retire(set);
			counters->gaps.saw_hotplug = true;
		}
	}
	for (uint32_t cpu = 0; cpu < present->count; cpu++) {
		uint64_t generation = present->items[cpu];
		bool is_new = generation && generation != cpu_generation(&earlier, cpu) &&
			      is_wanted(counters, cpu);
		struct error *error =
			is_new ? add_set(counters, scope, (int)cpu, generation) : NULL;

		if (error && error->number != ENODEV)
			return error;
		counters->gaps.saw_hotplug |= is_new && counters->has_started;
		/* One that is not fully online yet is tried again. */
		vector_push(&counters->generations, error_discard(error) ? 0 : generation);
	}
	return NULL;
}

static struct error *explain_shortage(const struct counters *counters, int number, size_t count)
{
	struct error *shortage = own_limits_explain(number);
	bool is_cpu_wide = target_is_cpu_wide(counters->target);
	struct error *error = error_create(
		"cannot count %zu event%s on %zu %s%s, because each takes an open file and %s, or "
		"name fewer events with -e%s",
		counters->events->count, text_plural(counters->events->count), count,
		is_cpu_wide ? "CPU" : "thread", text_plural(count), shortage->message,
		is_cpu_wide ? "" : ", or count a cgroup with -G");

	error_destroy(shortage);
	return error;
}

/* Takes over the outcome of opening the sets for `count` threads or CPUs. */
static struct error *check_files(const struct counters *counters, struct error *error, size_t count)
{
	int number = error ? error->number : own_limits_probe_files(SPARE_FILES);

	if (number != EMFILE && number != ENFILE)
		return error;
	error_destroy(error);
	return explain_shortage(counters, number, count);
}

static struct error *follow_cpus(struct counters *counters, uint64_t *next_check)
{
	CLEANUP(free_pointer_at) cpu_generations present = { 0 };
	bool has_changed = false;
	size_t count = 0;

	cpu_generations_read(&present);
	*next_check = clock_now() + cpu_generations_interval(&present);
	for (uint32_t cpu = 0; cpu < MAX(present.count, counters->generations.count); cpu++) {
		has_changed |= cpu_generation(&present, cpu) !=
			       cpu_generation(&counters->generations, cpu);
		count += cpu_generation(&present, cpu) && is_wanted(counters, cpu);
	}
	return has_changed ? check_files(counters, open_on_cpus(counters, &present), count) : NULL;
}

static struct error *open_on_threads(struct counters *counters, const listed_threads *threads)
{
	counters->listing.refused_pids.count = 0;
	vector_each(thread, threads) {
		struct error *error = add_set(
			counters, (struct perf_scope){ .task = (int)thread->tid }, ANY_CPU, 0);
		bool is_refused = error && (error->number == EACCES || error->number == EPERM);
		bool is_last_hope = thread == &vector_last(threads) && !counters->sets.count;
		bool is_needed = !counters->has_started && (thread->is_named || is_last_hope);

		if (error && error->number != ESRCH && (!is_refused || is_needed))
			return error;
		error_destroy(error);
		if (is_refused)
			vector_push(&counters->listing.refused_pids, thread->pid);
	}
	id_list_sort_distinct(&counters->listing.refused_pids);
	counters->gaps.refused_processes = counters->listing.refused_pids.count;
	return NULL;
}

static void find_pmu_cpus(struct counters *counters)
{
	const struct event_choice *events = counters->events->items;

	for (size_t i = 0; i < counters->events->count; i++) {
		size_t first = 0;

		if (!events[i].core_pmu)
			continue;
		while (!events[first].core_pmu ||
		       strcmp(events[first].core_pmu, events[i].core_pmu) != 0)
			first++;
		counters->states[i].first_of_pmu = first;
		if (first == i)
			system_read_cpus(events[i].cpus_file, &counters->states[i].pmu_cpus);
	}
}

static struct error *open_on_tasks(struct counters *counters, int child)
{
	CLEANUP(free_pointer_at) listed_threads threads = { 0 };

	if (counters->target->cpus.count)
		return error_usage("when counting, -C does not go with -p, -t or -u; choose one "
				   "kind of target");
	counters->gaps.lacks_new_threads =
		counters->target->no_inherit && !perf_has_inherit_thread();
	find_pmu_cpus(counters);
	if (child)
		vector_push(&threads, { (uint32_t)child, (uint32_t)child, true });
	thread_listing_init(&counters->listing, counters->target);
	thread_listing_threads(&counters->listing, &threads);
	return check_files(counters, open_on_threads(counters, &threads), threads.count);
}

/* All threads' sets are alike, so the first can keep the counts of all. */
static void retire_into_one(struct counters *counters)
{
	struct counter_set *first = counters->sets.items;

	vector_each(set, &counters->sets) {
		retire(set);
		for (size_t i = 0; set != first && i < set->counters.count; i++) {
			struct counter_reading *sum = &first->counters.items[i].unread;
			struct counter_reading part = set->counters.items[i].unread;

			*sum = (struct counter_reading){ .value = sum->value + part.value,
							 .enabled = sum->enabled + part.enabled,
							 .running = sum->running + part.running };
		}
		if (set != first)
			counter_set_deinit(set);
	}
	counters->sets.count = MIN(counters->sets.count, 1);
}

static struct error *reopen_on_threads(struct counters *counters)
{
	CLEANUP(free_pointer_at) listed_threads threads = { 0 };
	size_t each = counters->events->count;

	for (size_t i = 0; i < counters->events->count; i++)
		each += counters->states[i].pmu_cpus.count;
	thread_listing_threads(&counters->listing, &threads);
	/* Threads that inherited their counters took no descriptors. */
	if (threads.count * each + OWN_FILES > (size_t)sysconf(_SC_OPEN_MAX)) {
		counters->gaps.lacks_files = true;
		return NULL;
	}
	counters->gaps.saw_newcomer |= counters->has_started;
	retire_into_one(counters);
	TRY(open_on_threads(counters, &threads));
	thread_listing_note_births(&counters->listing, &threads);
	return NULL;
}

static struct error *follow_user(struct counters *counters, uint64_t *next_check)
{
	uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct error *error =
		thread_listing_update(&counters->listing) ? reopen_on_threads(counters) : NULL;
	uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;

	*next_check = clock_now() + MAX(LISTING_INTERVAL, cost * 100 / LISTING_TIME_PERCENT);
	return error;
}

struct error *counters_follow_target(struct counters *counters, uint64_t *next_check)
{
	*next_check = UINT64_MAX;
	if (target_is_cpu_wide(counters->target))
		return follow_cpus(counters, next_check);
	return counters->target->user ? follow_user(counters, next_check) : NULL;
}

static struct error *open_all(struct counters *counters, int child)
{
	uint64_t next_check;

	if (!target_is_cpu_wide(counters->target))
		return open_on_tasks(counters, child);
	if (counters->target->cgroup)
		TRY(cgroup_open(counters->target->cgroup, &counters->cgroup));
	return follow_cpus(counters, &next_check);
}

struct error *counters_create(const struct target *target, int child, bool awaits_exec,
			      const event_choices *events, struct counters **counters)
{
	*counters = NEW(struct counters);
	**counters =
		(struct counters){ target, events, NEW_ARRAY(struct event_state, events->count),
				   .awaits_exec = child && awaits_exec, .cgroup = -1 };
	struct error *error = open_all(*counters, child);

	if (error)
		counters_destroy(TAKE(*counters));
	return error;
}

void counters_destroy(struct counters *counters)
{
	if (!counters)
		return;
	vector_each(set, &counters->sets)
		counter_set_deinit(set);
	for (size_t i = 0; i < counters->events->count; i++)
		vector_deinit(&counters->states[i].pmu_cpus);
	vector_deinit(&counters->sets);
	vector_deinit(&counters->generations);
	thread_listing_deinit(&counters->listing);
	file_close(&counters->cgroup);
	free(counters->states);
	free(counters);
}

void counters_start(struct counters *counters)
{
	counters->has_started = true;
	for (size_t i = 0; i < counters->sets.count && !counters->awaits_exec; i++)
		start_set(&counters->sets.items[i]);
}

struct counter_gaps counters_gaps(const struct counters *counters)
{
	return counters->gaps;
}

static uint64_t key_of(size_t event, int cpu)
{
	return (uint64_t)event << 32 | (uint32_t)cpu;
}

static void add_row(const struct counters *counters, size_t event, int cpu, struct count_rows *rows)
{
	const struct event_choice *choice = &counters->events->items[event];
	size_t at = vector_upper_bound(&rows->keys, key_of(event, cpu));

	if (at && rows->keys.items[at - 1] == key_of(event, cpu))
		return;
	const char *modifier = choice->core_pmu && text_ends_with(choice->name, "/") ? "u" : ":u";
	AUTO_FREE char *name = string_format("%s%s", choice->name,
					     counters->states[event].lacks_kernel ? modifier : "");
	const char *unit = event_is_clock(choice) ? "msec" : choice->unit;
	size_t later = rows->keys.count - at;

	vector_push(&rows->keys, 0);
	vector_push(&rows->counts, { 0 });
	memmove(rows->keys.items + at + 1, rows->keys.items + at, later * sizeof(uint64_t));
	memmove(rows->counts.items + at + 1, rows->counts.items + at, later * sizeof(struct count));
	rows->keys.items[at] = key_of(event, cpu);
	rows->counts.items[at] = (struct count){ arena_copy_text(&rows->names, name, strlen(name)),
						 unit ? unit : "", cpu, .is_supported = true };
}

/* The time that the set's thread spent on the kind of core that has this counter. */
static uint64_t time_on_pmu(const struct counters *counters, const struct counter_set *set,
			    const struct counter *counter)
{
	uint64_t running = counter->unread.running;
	uint64_t time = 0;

	vector_each(other, &set->counters) {
		if (other->is_dummy &&
		    other->event == counters->states[counter->event].first_of_pmu)
			time += other->unread.running;
	}
	return time > running + running / TIME_PRECISION ? time : running;
}

struct sum {
	double value;
	uint64_t enabled;
	uint64_t running;
	bool has_counter;
	bool was_refused;
};

/* Each counter is scaled by its own share of time, before they are added up. */
static void add_up(const struct counters *counters, struct counter_set *set, bool by_cpu,
		   const struct count_rows *rows, struct sum *sums)
{
	vector_each(counter, &set->counters)
		fetch(counter);
	vector_each(counter, &set->counters) {
		if (counter->is_dummy)
			continue;
		uint64_t key = key_of(counter->event, by_cpu ? set->cpu : ANY_CPU);
		struct sum *sum = &sums[vector_upper_bound(&rows->keys, key) - 1];
		struct counter_reading reading = counter->unread;

		if (set->cpu == ANY_CPU && counters->events->items[counter->event].core_pmu)
			reading.enabled = time_on_pmu(counters, set, counter);
		sum->value += counter_reading_scaled(reading);
		sum->enabled += reading.enabled;
		sum->running += reading.running;
		sum->has_counter |= !counter->is_refused;
		sum->was_refused |= counter->is_refused;
	}
	vector_each(counter, &set->counters)
		counter->unread = (struct counter_reading){ 0 };
}

static void add_run(const struct counters *counters, size_t event, struct sum sum,
		    struct count *count)
{
	const struct event_choice *choice = &counters->events->items[event];
	double scale = event_is_clock(choice) ? 1e-6 : choice->scale;
	/* A task that slept throughout has truly counted nothing, and so has an offline CPU. */
	bool is_known = sum.running || (!sum.enabled && (sum.has_counter || !choice->cpus_file));

	count->is_supported &=
		!counters->states[event].is_unsupported && (sum.has_counter || !sum.was_refused);
	if (count->is_supported && counters->has_started && is_known)
		series_add(&count->values, sum.value * (scale > 0 ? scale : 1));
	series_add(&count->enabled, (double)sum.enabled);
	series_add(&count->running, (double)sum.running);
}

static void drop_retired(struct counters *counters)
{
	size_t kept = 0;

	vector_each(set, &counters->sets) {
		if (!set->is_retired)
			counters->sets.items[kept++] = *set;
		else
			counter_set_deinit(set);
	}
	counters->sets.count = kept;
}

void counters_read(struct counters *counters, bool by_cpu, struct count_rows *rows)
{
	for (size_t event = 0; !by_cpu && event < counters->events->count; event++)
		add_row(counters, event, ANY_CPU, rows);
	for (size_t i = 0; by_cpu && i < counters->sets.count; i++) {
		vector_each(counter, &counters->sets.items[i].counters)
			add_row(counters, counter->event, counters->sets.items[i].cpu, rows);
	}
	AUTO_FREE struct sum *sums = NEW_ARRAY(struct sum, rows->keys.count + 1);

	vector_each(set, &counters->sets)
		add_up(counters, set, by_cpu, rows, sums);
	for (size_t i = 0; i < rows->keys.count; i++)
		add_run(counters, rows->keys.items[i] >> 32, sums[i], &rows->counts.items[i]);
	drop_retired(counters);
}
