/*
 * The kernel adds an inherited counter's count to its parent's, so perf shows a new thread's work
 * under the thread that started it. Here each thread has counters without `inherit`, and new
 * threads are found in /proc.
 *
 * A thread is then missed until it is found, and a brief one altogether. So the whole target is
 * counted too, as without --per-thread, and what the threads' rows lack of that is one more row.
 * Only software events and tracepoints are counted twice like this: hardware events would take
 * twice the PMU's counters, and multiplexing would make every row an estimate. A hidden task-clock
 * tells whether anything is missing.
 *
 * The whole target's counters start after the threads' and are read before them, so that the time
 * between two system calls is never taken for a thread that was missed.
 */
#include "capture/counters/thread_counters.h"

#include <errno.h>

#include "base/clock.h"
#include "base/map.h"
#include "capture/counters/thread_listing.h"
#include "linux/procfs.h"
#include "linux/rlimits.h"

#define SPARE_FILES 4
/* Threads are listed this often, or less where that would take more of a CPU. */
#define LISTING_INTERVAL (10 * MILLISECOND)
#define LISTING_TIME_PERCENT 2
/* Two clocks of one thread differ by a little at each of its switches. */
#define CLOCK_PRECISION 0.002

static const struct event_choice hidden_clock = { "task-clock", PERF_TYPE_SOFTWARE,
						  .config = { PERF_COUNT_SW_TASK_CLOCK },
						  .user_only = true };

struct counted_thread {
	int32_t tid;
	struct buffer name;
	struct counter_set set;
	struct count_rows rows;
	bool is_listed;
	bool is_done; /* it has ended, and its last counts were read */
};

struct thread_counters {
	struct target target; /* a command is its process */
	uint32_t child;
	event_choices events; /* those that were asked for, and then the clock */
	struct counted_events counted;
	VECTOR(struct counted_thread *) threads;
	struct map running; /* those of them that have not ended, by tid */
	event_choices whole_events;
	struct counters *whole;
	double *missed; /* for each event: the whole's count, less all rows so far */
	struct count_rows missed_rows;
	thread_count_vector result;
};

static void destroy_thread(struct counted_thread *thread)
{
	buffer_deinit(&thread->name);
	counter_set_deinit(&thread->set);
	count_rows_deinit(&thread->rows);
	free(thread);
}

static void update_name(struct counted_thread *thread)
{
	LOCAL_BUFFER(name);

	if (!procfs_thread_name(thread->tid, &name))
		return;
	thread->name.size = 0;
	buffer_append_text(&thread->name, buffer_text(&name));
}

static struct error *add_thread(struct thread_counters *counters, uint32_t tid)
{
	struct counter_set set = { .cpu = ANY_CPU };

	TRY(counter_set_open(&set, &counters->counted, (struct perf_scope){ .task = (int)tid }));
	int shortage = rlimits_probe_files(SPARE_FILES);

	if (shortage) {
		counter_set_deinit(&set);
		return error_system(shortage, "cannot count thread %u", tid);
	}
	if (counters->counted.has_started)
		counter_set_start(&set);
	struct counted_thread *thread = NEW(struct counted_thread);

	*thread = (struct counted_thread){ (int32_t)tid, .set = set, .is_listed = true };
	update_name(thread);
	vector_push(&counters->threads, thread);
	map_put(&counters->running, tid, thread);
	return NULL;
}

/* A process that has lost its parent is listed no more, but is still the target's. */
static void review_threads(struct thread_counters *counters)
{
	vector_each(entry, &counters->threads) {
		struct counted_thread *thread = *entry;

		if (thread->set.is_retired)
			continue;
		if (thread->is_listed || procfs_task_goes_on(thread->tid)) {
			update_name(thread);
		} else {
			counter_set_retire(&thread->set);
			map_remove(&counters->running, (uint32_t)thread->tid);
		}
		thread->is_listed = false;
	}
}

/*
 * Returns 0, or EMFILE or ENFILE if threads were left out for that. The whole target's counters
 * report other failures.
 */
static int list_threads(struct thread_counters *counters)
{
	CLEANUP(thread_listing_deinit) struct thread_listing listing;
	CLEANUP(free_pointer_at) listed_threads threads = { 0 };
	int shortage = 0;

	thread_listing_init(&listing, &counters->target);
	thread_listing_threads(&listing, &threads);
	vector_each(listed, &threads) {
		struct counted_thread *known = map_get(&counters->running, listed->tid);
		struct error *error = known || shortage ? NULL : add_thread(counters, listed->tid);

		if (known)
			known->is_listed = true;
		if (error && (error->number == EMFILE || error->number == ENFILE))
			shortage = error->number;
		error_destroy(error);
	}
	review_threads(counters);
	return shortage;
}

static void choose_events(struct thread_counters *counters, const event_choices *events)
{
	vector_each(event, events)
		vector_push(&counters->events, *event);
	vector_push(&counters->events, hidden_clock);
	vector_each(event, &counters->events) {
		if (event_is_hardware(event))
			continue;
		vector_push(&counters->whole_events, *event);
		vector_last(&counters->whole_events).follows_leader = false;
	}
	counters->missed = NEW_ARRAY(double, counters->events.count);
	counted_events_init(&counters->counted, &counters->events);
	counted_events_find_pmu_cpus(&counters->counted);
}

static struct error *explain_shortage(int number)
{
	struct error *shortage = rlimits_explain(number);
	struct error *error = error_create("cannot count each thread, because each event takes an "
					   "open file and %s, or name fewer events with -e",
					   shortage->message);

	error_destroy(shortage);
	return error;
}

static struct error *open_all(struct thread_counters *counters, const struct target *target,
			      int child, bool awaits_exec)
{
	TRY(counters_create(target, child, awaits_exec, &counters->whole_events, &counters->whole));
	counters->counted.awaits_exec = child && awaits_exec;
	int shortage = list_threads(counters);

	return shortage ? explain_shortage(shortage) : NULL;
}

struct error *thread_counters_create(const struct target *target, int child, bool awaits_exec,
				     const event_choices *events, struct thread_counters **counters)
{
	*counters = NEW(struct thread_counters);
	**counters = (struct thread_counters){ *target, .child = (uint32_t)child };
	if (child)
		(*counters)->target.pids = (id_vector){ &(*counters)->child, 1, 0 };
	choose_events(*counters, events);
	struct error *error = open_all(*counters, target, child, awaits_exec);

	if (error)
		thread_counters_destroy(TAKE(*counters));
	return error;
}

void thread_counters_destroy(struct thread_counters *counters)
{
	if (!counters)
		return;
	vector_each(thread, &counters->threads)
		destroy_thread(*thread);
	vector_deinit(&counters->threads);
	map_deinit(&counters->running);
	counters_destroy(counters->whole);
	counted_events_deinit(&counters->counted);
	vector_deinit(&counters->events);
	vector_deinit(&counters->whole_events);
	count_rows_deinit(&counters->missed_rows);
	vector_deinit(&counters->result);
	free(counters->missed);
	free(counters);
}

void thread_counters_start(struct thread_counters *counters)
{
	for (size_t i = 0; i < counters->threads.count && !counters->counted.awaits_exec; i++)
		counter_set_start(&counters->threads.items[i]->set);
	counters->counted.has_started = true;
	counters->counted.awaits_exec = false;
	counters_start(counters->whole);
}

struct error *thread_counters_follow_target(struct thread_counters *counters, uint64_t *next_check)
{
	uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);

	TRY(counters_follow_target(counters->whole, next_check));
	list_threads(counters);
	uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;

	*next_check = clock_now() + MAX(LISTING_INTERVAL, cost * 100 / LISTING_TIME_PERCENT);
	return NULL;
}

struct counter_gaps thread_counters_gaps(const struct thread_counters *counters)
{
	struct counter_gaps gaps = counters_gaps(counters->whole);

	for (size_t i = 0; i < counters->events.count; i++)
		gaps.lacks_kernel |= counters->counted.states[i].lacks_kernel;
	return gaps;
}

static void drop_done(struct thread_counters *counters)
{
	size_t kept = 0;

	vector_each(thread, &counters->threads) {
		if ((*thread)->is_done)
			destroy_thread(*thread);
		else
			counters->threads.items[kept++] = *thread;
	}
	counters->threads.count = kept;
}

/* Returns the whole target's time on a CPU. */
static double read_whole(struct thread_counters *counters)
{
	CLEANUP(count_rows_deinit) struct count_rows rows = { 0 };

	counters_read(counters->whole, false, &rows);
	for (size_t event = 0, row = 0; event < counters->events.count; event++) {
		if (!event_is_hardware(&counters->events.items[event]))
			counters->missed[event] += rows.counts.items[row++].values.mean;
	}
	return vector_last(&rows.counts).values.mean;
}

static void read_thread(struct thread_counters *counters, struct counted_thread *thread)
{
	count_rows_deinit(&thread->rows);
	count_rows_add_run(&thread->rows, &counters->counted, &(counter_sets){ &thread->set, 1, 0 },
			   false);
	for (size_t event = 0; event < counters->events.count; event++)
		counters->missed[event] -= thread->rows.counts.items[event].values.mean;
	thread->is_done = thread->set.is_retired;
	vector_push(&counters->result,
		    { buffer_text(&thread->name),
		      thread->tid,
		      { thread->rows.counts.items, counters->events.count - 1, 0 } });
}

static void add_missed(struct thread_counters *counters)
{
	double milliseconds = MAX(counters->missed[counters->events.count - 1], 0);

	count_rows_deinit(&counters->missed_rows);
	count_rows_add_run(&counters->missed_rows, &counters->counted, &(counter_sets){ 0 }, false);
	count_vector shown = { counters->missed_rows.counts.items, counters->events.count - 1, 0 };

	for (size_t event = 0; event < shown.count; event++) {
		const struct count *model = &shown.items[event];
		struct count count = { model->event, model->unit, ANY_CPU,
				       .is_supported = model->is_supported };

		if (!event_is_hardware(&counters->events.items[event])) {
			series_add(&count.values, MAX(counters->missed[event], 0));
			series_add(&count.running, milliseconds * (double)MILLISECOND);
			count.enabled = count.running;
		}
		shown.items[event] = count;
	}
	vector_push(&counters->result, { NULL, 0, shown });
}

static bool has_missed_any(const struct thread_counters *counters, double whole_time)
{
	for (size_t i = 0; i < counters->events.count; i++) {
		const struct event_choice *event = &counters->events.items[i];

		if (!event_is_hardware(event) &&
		    counters->missed[i] >
			    (event_is_clock(event) ? whole_time * CLOCK_PRECISION : 0))
			return true;
	}
	return false;
}

const thread_count_vector *thread_counters_read(struct thread_counters *counters)
{
	drop_done(counters);
	counters->result.count = 0;
	review_threads(counters);
	double whole_time = read_whole(counters);

	vector_each(thread, &counters->threads)
		read_thread(counters, *thread);
	if (has_missed_any(counters, whole_time))
		add_missed(counters);
	/* What is below zero comes from the order of reading, and the next interval makes it up. */
	for (size_t i = 0; i < counters->events.count; i++)
		counters->missed[i] = MIN(counters->missed[i], 0);
	return &counters->result;
}
