/*
 * A dump is a very short recording of samples and waits, of which each thread keeps one. So no
 * thread is stopped, and none has a system call interrupted, as it would under ptrace.
 */
#include "record/dump.h"

#include <errno.h>

#include "base/clock.h"
#include "base/message.h"
#include "capture/capture.h"
#include "capture/off_cpu/procfs_stack.h"

#define FIRST_TRY (20 * MILLISECOND)
/* Without BPF, a thread that is kept off the CPU shows nothing until it has run again. */
#define TRIES 3
#define TRY_GROWTH 6

struct dumper {
	struct profile *profile;
	thread_snapshots *threads;
	struct map by_tid;
	struct map is_final; /* by thread id: it does not rest on a wait that may have ended */
};

static void keep(struct dumper *dumper, struct thread_snapshot found, bool is_final)
{
	found.tid = dumper->profile->threads.items[found.thread].tid;
	struct thread_snapshot *snapshot = map_get(&dumper->by_tid, (uint32_t)found.tid);

	if (!snapshot || (snapshot->stack && !found.stack) ||
	    map_get(&dumper->is_final, (uint32_t)found.tid))
		return;
	found.pid = snapshot->pid;
	*snapshot = found;
	if (is_final && found.stack && !found.is_cut)
		map_put(&dumper->is_final, (uint32_t)found.tid, snapshot);
}

static void accept_sample(void *context, const struct sample *sample)
{
	keep(context,
	     (struct thread_snapshot){ .thread = sample->thread,
				       .stack = sample->stack,
				       .is_cut = sample->cut,
				       .holds_interpreter_lock = sample->holds_interpreter_lock },
	     true);
}

static void accept_wait(void *context, const struct wait *wait)
{
	keep(context,
	     (struct thread_snapshot){ .thread = wait->thread,
				       .stack = wait->stack,
				       .activity = wait->reason + 1,
				       .is_cut = wait->cut },
	     !wait->is_open);
}

static void ignore_totals(void *context, const struct thread_totals *totals)
{
	(void)context;
	(void)totals;
}

static struct error *record_briefly(struct dumper *dumper, const struct target *target,
				    uint64_t duration)
{
	const struct sampling_request request = { .records_waits = true, .is_snapshot = true };
	struct capture *capture;

	TRY(capture_create(target, 0, &request, dumper->profile,
			   (struct sample_sink){ accept_sample, dumper, accept_wait,
						 .accept_totals = ignore_totals },
			   &capture));
	capture_start(capture);
	for (uint64_t end = clock_now() + duration; clock_now() < end;)
		capture_step(capture, -1, MIN(end, clock_now() + MILLISECOND));
	capture_stop(capture);
	while (!capture_await_symbols(capture, SECOND))
		message_progress("reading debug data for names");
	message_clear_progress();
	capture_destroy(capture);
	return NULL;
}

/* Where perf events are refused, /proc still shows the threads that sleep. */
static void read_sleeping_stacks(struct dumper *dumper, const id_vector *pids)
{
	struct resolver *resolver = NEW(struct resolver);

	resolver_init(resolver, dumper->profile, false);
	vector_each(pid, pids)
		tasks_scan(&resolver->tasks, (int32_t)*pid);
	runtime_services_watch(&resolver->tasks.services);
	vector_each(snapshot, dumper->threads) {
		struct wait wait = { .thread = snapshot->thread };

		if (procfs_stack_read(resolver, snapshot->pid, snapshot->tid, &wait))
			accept_wait(dumper, &wait);
	}
	while (!symbolizer_thread_exchange(resolver->symbolizer, SECOND))
		continue;
	resolver_deinit(resolver);
	free(resolver);
}

static void list_threads(struct dumper *dumper, int32_t pid)
{
	CLEANUP(free_pointer_at) id_vector tids = { 0 };
	LOCAL_BUFFER(name);

	procfs_list_threads(pid, &tids);
	vector_each(tid, &tids) {
		if (procfs_task_goes_on((int32_t)*tid) && procfs_thread_name((int32_t)*tid, &name))
			vector_push(dumper->threads, { .pid = pid,
						       .tid = (int32_t)*tid,
						       .thread = profile_intern_thread(
							       dumper->profile, pid, (int32_t)*tid,
							       buffer_text(&name)) });
	}
}

/* The process that was named comes first. */
static void list_all_threads(struct dumper *dumper, uint32_t named, const id_vector *pids)
{
	list_threads(dumper, (int32_t)named);
	vector_each(pid, pids) {
		if (*pid != named)
			list_threads(dumper, (int32_t)*pid);
	}
	vector_each(snapshot, dumper->threads)
		map_put(&dumper->by_tid, (uint32_t)snapshot->tid, snapshot);
}

static bool may_not_trace_some(const thread_snapshots *threads)
{
	vector_each(snapshot, threads) {
		struct remote_memory memory = { .tid = snapshot->tid };

		if (!snapshot->stack && !remote_memory_read(&memory, 0, &(char){ 0 }, 1) &&
		    memory.refusal == EPERM)
			return true;
	}
	return false;
}

static void announce(const struct target *target)
{
	LOCAL_BUFFER(text);

	target_describe(target, &text);
	message("dumping %s", buffer_text(&text));
}

/* Of the threads that still exist. */
static size_t count_stackless(const thread_snapshots *threads)
{
	size_t count = 0;

	vector_each(snapshot, threads)
		count += !snapshot->stack && procfs_task_goes_on(snapshot->tid);
	return count;
}

struct error *dump_threads(const struct target *target, struct profile *profile,
			   thread_snapshots *threads)
{
	CLEANUP(free_pointer_at) id_vector pids = { 0 };
	struct dumper dumper = { .profile = profile, .threads = threads };
	uint64_t duration = FIRST_TRY;
	struct error *error = NULL;

	target_list_processes(target, &pids);
	if (pids.count > 1)
		announce(target);
	list_all_threads(&dumper, target->pids.items[0], &pids);
	for (int i = 0; !error && i < TRIES && count_stackless(threads);
	     i++, duration *= TRY_GROWTH)
		error = record_briefly(&dumper, target, duration);
	if (error)
		read_sleeping_stacks(&dumper, &pids);
	map_deinit(&dumper.by_tid);
	map_deinit(&dumper.is_final);
	vector_each(entry, &profile->metadata) {
		if (!strcmp(profile_text(profile, entry->key), METADATA_RUNTIME))
			message("%s", profile_text(profile, entry->value));
	}
	size_t lacking = count_stackless(threads);
	AUTO_FREE char *why =
		may_not_trace_some(threads)
			? runtime_explain_refusal(EPERM)
			: string_copy(error ? error->message : "it did not get a CPU; try again");

	error_destroy(error);
	if (lacking && lacking == threads->count)
		return error_create("no thread's stack could be had, because %s", why);
	if (lacking)
		message("%zu of the threads have no stack, because %s", lacking, why);
	return NULL;
}
