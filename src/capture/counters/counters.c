/*
 * Counters are opened in sets: all of the events for one thread, or for one CPU.
 *
 * The kernel ends a CPU's counters when it goes offline. Its set is then retired, which keeps what
 * it had counted until the next read, and a new set is opened once the CPU is back.
 *
 * A user's new process may have inherited counters or not: an orphan looks like one that another
 * user started. So all sets are retired and opened anew for it, and nothing is counted twice.
 */
#include "capture/counters/counters.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/text.h"
#include "capture/counters/thread_listing.h"
#include "linux/cgroup.h"
#include "linux/cpu_hotplug.h"
#include "linux/rlimits.h"

/* For reading /proc and writing the output while it counts. */
#define SPARE_FILES 4
/* Those, and all that Sonde has open besides its counters. */
#define OWN_FILES 32
/* A user's processes are listed this often, or less where that would take more of a CPU. */
#define LISTING_INTERVAL (100 * MILLISECOND)
#define LISTING_TIME_PERCENT 2

struct counters {
	const struct target *target;
	struct counted_events counted;
	int cgroup;
	struct counter_gaps gaps;
	counter_sets sets;
	/* As of the sets that are open: */
	cpu_generations generations;
	struct thread_listing listing;
};

static struct error *add_set(struct counters *counters, struct perf_scope scope, int cpu,
			     uint64_t generation)
{
	struct counter_set set = { cpu, .generation = generation };

	TRY(counter_set_open(&set, &counters->counted, scope));
	if (counters->counted.has_started)
		counter_set_start(&set);
	vector_push(&counters->sets, set);
	return NULL;
}

static bool is_wanted(const struct counters *counters, uint32_t cpu)
{
	return !counters->target->cpus.count || id_list_contains(&counters->target->cpus, cpu);
}

/* The kernel hands a whole socket's PMU on to another CPU, so then every set may be out of date. */
static bool has_socket_event(const struct counters *counters)
{
	vector_each(choice, counters->counted.events) {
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
			counter_set_retire(set);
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
		counters->gaps.saw_hotplug |= is_new && counters->counted.has_started;
		/* One that is not fully online yet is tried again. */
		vector_push(&counters->generations, error_discard(error) ? 0 : generation);
	}
	return NULL;
}

static struct error *explain_shortage(const struct counters *counters, int number, size_t count)
{
	struct error *shortage = rlimits_explain(number);
	bool is_cpu_wide = target_is_cpu_wide(counters->target);
	struct error *error = error_create(
		"cannot count %zu event%s on %zu %s%s, because each takes an open file and %s, or "
		"name fewer events with -e%s",
		counters->counted.events->count, text_plural(counters->counted.events->count),
		count, is_cpu_wide ? "CPU" : "thread", text_plural(count), shortage->message,
		is_cpu_wide ? "" : ", or count a cgroup with -G");

	error_destroy(shortage);
	return error;
}

/* Takes over the outcome of opening the sets for `count` threads or CPUs. */
static struct error *check_files(const struct counters *counters, struct error *error, size_t count)
{
	int number = error ? error->number : rlimits_probe_files(SPARE_FILES);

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
		bool is_last_candidate = thread == &vector_last(threads) && !counters->sets.count;
		bool is_needed =
			!counters->counted.has_started && (thread->is_named || is_last_candidate);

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

static struct error *open_on_tasks(struct counters *counters, int child)
{
	CLEANUP(free_pointer_at) listed_threads threads = { 0 };

	if (counters->target->cpus.count)
		return error_usage("when counting, -C does not go with -p, -t or -u; choose one "
				   "kind of target");
	counters->gaps.lacks_new_threads =
		counters->target->no_inherit && !perf_has_inherit_thread();
	counters->counted.inherits = !counters->gaps.lacks_new_threads;
	counters->counted.inherits_threads_only = counters->target->no_inherit;
	counted_events_find_pmu_cpus(&counters->counted);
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
		counter_set_retire(set);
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
	size_t each = counters->counted.events->count;

	for (size_t i = 0; i < counters->counted.events->count; i++)
		each += counters->counted.states[i].pmu_cpus.count;
	thread_listing_threads(&counters->listing, &threads);
	/* Threads that inherited their counters took no descriptors. */
	if (threads.count * each + OWN_FILES > (size_t)sysconf(_SC_OPEN_MAX)) {
		counters->gaps.lacks_files = true;
		return NULL;
	}
	counters->gaps.saw_new_process |= counters->counted.has_started;
	retire_into_one(counters);
	TRY(open_on_threads(counters, &threads));
	thread_listing_find_new_threads(&counters->listing, &threads);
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
	**counters = (struct counters){ target, .cgroup = -1 };
	counted_events_init(&(*counters)->counted, events);
	(*counters)->counted.awaits_exec = child && awaits_exec;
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
	counted_events_deinit(&counters->counted);
	vector_deinit(&counters->sets);
	vector_deinit(&counters->generations);
	thread_listing_deinit(&counters->listing);
	file_close(&counters->cgroup);
	free(counters);
}

void counters_start(struct counters *counters)
{
	counters->counted.has_started = true;
	for (size_t i = 0; i < counters->sets.count && !counters->counted.awaits_exec; i++)
		counter_set_start(&counters->sets.items[i]);
}

struct counter_gaps counters_gaps(const struct counters *counters)
{
	struct counter_gaps gaps = counters->gaps;

	for (size_t i = 0; i < counters->counted.events->count; i++)
		gaps.lacks_kernel |= counters->counted.states[i].lacks_kernel;
	return gaps;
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
	count_rows_add_run(rows, &counters->counted, &counters->sets, by_cpu);
	drop_retired(counters);
}
