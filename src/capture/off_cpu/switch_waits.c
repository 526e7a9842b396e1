/*
 * The source of off-CPU waits without BPF. PERF_RECORD_SWITCH reports when a thread leaves a CPU
 * and when it is back, and whether it was preempted. If a thread is still off its CPU when Sonde
 * reads that record, /proc gives its user stack and a hint at the reason. Those are used only if
 * the thread resumed after they had been read.
 */
#include "base/clock.h"
#include "base/parse.h"
#include "capture/bpf/waits_abi.h"
#include "capture/off_cpu/procfs_stack.h"
#include "capture/off_cpu/wait_source.h"
#include "unwind/perf_records.h"

/* Reading stacks through /proc must leave time for draining the rings. */
#define STACK_READING_TIME (3 * MILLISECOND)

enum phase {
	PHASE_UNKNOWN, /* it has not switched since recording began */
	PHASE_ON_CPU,
	PHASE_WAITING,
	PHASE_OUT_OF_SCOPE,
};

struct thread_state {
	int32_t pid;
	int32_t tid;
	enum phase phase;
	struct wait wait; /* its start is that of the current phase */
	uint64_t stack_read_at;
	bool is_queued; /* to have its stack read */
	bool was_reported;
	uint64_t running;
	uint64_t lost; /* time in which its phase is not known */
	uint64_t threshold;
	struct wait_samplers samplers;
};

struct switch_waits {
	struct wait_source source;
	struct map threads;
	id_vector queue;
	struct wait_budget budget;
	uint64_t start_time;
	uint64_t end_time;
};

static void destroy(struct wait_source *source)
{
	struct switch_waits *waits = (struct switch_waits *)source;

	map_each(entry, &waits->threads)
		free(entry->value);
	map_deinit(&waits->threads);
	vector_deinit(&waits->queue);
	free(waits);
}

static void set_phase(struct switch_waits *waits, struct thread_state *thread, enum phase phase,
		      uint64_t time)
{
	thread->phase = phase;
	thread->wait = (struct wait){ .start = time,
				      .cpu = thread->wait.cpu,
				      .reason = REASON_UNKNOWN,
				      .state = STATE_UNKNOWN };
	thread->stack_read_at = 0;
	thread->was_reported = false;
	if (thread->is_queued || (phase != PHASE_WAITING && phase != PHASE_UNKNOWN))
		return;
	thread->is_queued = true;
	vector_push(&waits->queue, (uint32_t)thread->tid);
}

static struct thread_state *add_thread(struct switch_waits *waits, int32_t pid, int32_t tid,
				       enum phase phase, uint64_t time)
{
	struct thread_state *thread = NEW(struct thread_state);

	*thread = (struct thread_state){ .pid = pid,
					 .tid = tid,
					 .samplers.blocked.seed =
						 (uint32_t)hash_mix(time, (uint32_t)tid) };
	thread->samplers.runnable.seed = thread->samplers.blocked.seed;
	thread->threshold = wait_budget_threshold(&waits->budget, time);
	map_put(&waits->threads, (uint32_t)tid, thread);
	set_phase(waits, thread, phase, time);
	return thread;
}

static thread_id thread_of(const struct switch_waits *waits, const struct thread_state *thread)
{
	struct tasks *tasks = &waits->source.environment.resolver->tasks;

	return tasks_thread(tasks, tasks_get(tasks, thread->pid, thread->tid), NULL);
}

static void deliver_wait(struct switch_waits *waits, struct thread_state *thread, uint64_t end,
			 bool is_open)
{
	struct wait wait = thread->wait;
	struct wait_parts length = { 0 };

	if (thread->stack_read_at > end && end != waits->end_time)
		wait = (struct wait){ .start = wait.start,
				      .cpu = wait.cpu,
				      .reason = REASON_UNKNOWN,
				      .state = STATE_UNKNOWN };
	*(wait.state == 'R' ? &length.runnable : &length.blocked) = end - MIN(end, wait.start);
	struct wait_parts weight =
		wait_samplers_weigh(&thread->samplers, length, is_open ? 0 : thread->threshold);

	if (!weight.blocked && !weight.runnable)
		return;
	wait_budget_spend(&waits->budget, end, WAIT_PRICE);
	wait.length = (struct wait_time){ length.blocked, length.runnable };
	wait.weight = (struct wait_time){ weight.blocked, weight.runnable };
	wait.thread = thread_of(waits, thread);
	wait.is_open = is_open;
	wait_source_deliver(&waits->source, &wait);
}

static void deliver_totals(struct switch_waits *waits, const struct thread_state *thread,
			   uint64_t time)
{
	struct sample_sink sink = waits->source.environment.sink;
	struct thread_totals totals = { time,
					thread->running,
					{ thread->lost, 0 },
					thread_of(waits, thread),
					thread->wait.cpu };

	sink.accept_totals(sink.context, &totals);
}

static bool is_on_wanted_cpu(const struct switch_waits *waits, uint32_t cpu)
{
	const id_vector *cpus = &waits->source.environment.events->target->cpus;

	return !cpus->count || id_list_contains(cpus, cpu);
}

static void leave_cpu(struct switch_waits *waits, struct thread_state *thread, uint64_t time,
		      uint32_t cpu)
{
	bool counts = is_on_wanted_cpu(waits, cpu);

	if (counts && (thread->phase == PHASE_ON_CPU || thread->phase == PHASE_UNKNOWN))
		thread->running += time - MIN(time, thread->wait.start);
	thread->wait.cpu = cpu;
	set_phase(waits, thread, counts ? PHASE_WAITING : PHASE_OUT_OF_SCOPE, time);
}

static void enter_cpu(struct switch_waits *waits, struct thread_state *thread, uint64_t time,
		      uint32_t cpu)
{
	if (thread->phase == PHASE_WAITING ||
	    (thread->phase == PHASE_UNKNOWN && is_on_wanted_cpu(waits, cpu)))
		deliver_wait(waits, thread, time, false);
	thread->threshold = wait_budget_threshold(&waits->budget, time);
	thread->wait.cpu = cpu;
	set_phase(waits, thread, PHASE_ON_CPU, time);
}

static void take_switch(struct switch_waits *waits, const struct perf_event_header *header,
			struct cursor body, uint32_t cpu, uint64_t time)
{
	if (header->type == PERF_RECORD_SWITCH_CPU_WIDE)
		cursor_u64(&body); /* the other task */
	int32_t pid = (int32_t)cursor_u32(&body);
	int32_t tid = (int32_t)cursor_u32(&body);
	struct task *task =
		tid > 0 ? tasks_get(&waits->source.environment.resolver->tasks, pid, tid) : NULL;
	struct thread_state *thread = map_get(&waits->threads, (uint32_t)tid);

	if (!task || task->has_exited)
		return;
	if (!thread)
		thread = add_thread(waits, pid, tid, PHASE_UNKNOWN,
				    MAX(task->born_at, waits->start_time));
	if (!(header->misc & PERF_RECORD_MISC_SWITCH_OUT)) {
		enter_cpu(waits, thread, time, cpu);
		return;
	}
	leave_cpu(waits, thread, time, cpu);
	if (header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) {
		thread->wait.state = 'R';
		thread->wait.reason = REASON_PREEMPTED;
	}
}

static void retire(struct switch_waits *waits, uint32_t tid, uint32_t cpu, uint64_t time)
{
	AUTO_FREE struct thread_state *thread = map_remove(&waits->threads, tid);

	if (!thread)
		return;
	leave_cpu(waits, thread, time, cpu);
	deliver_totals(waits, thread, time);
}

/* A thread that calls exec takes over the thread group leader's id, and its own id never exits. */
static void take_exec(struct switch_waits *waits, int32_t pid, uint32_t cpu, uint64_t time)
{
	CLEANUP(free_pointer_at) id_vector tids = { 0 };

	if (map_get(&waits->threads, (uint32_t)pid))
		return;
	map_each(entry, &waits->threads) {
		if (((struct thread_state *)entry->value)->pid == pid)
			vector_push(&tids, (uint32_t)entry->key);
	}
	vector_each(tid, &tids)
		retire(waits, *tid, cpu, time);
	if (tids.count)
		add_thread(waits, pid, pid, PHASE_ON_CPU, time);
}

/* Any thread that was not seen asleep may have come or gone unnoticed. */
static void take_loss(struct switch_waits *waits, uint64_t time)
{
	map_each(entry, &waits->threads) {
		struct thread_state *thread = entry->value;

		if (thread->stack_read_at || thread->phase == PHASE_OUT_OF_SCOPE)
			continue;
		thread->lost += time - MIN(time, thread->wait.start);
		set_phase(waits, thread, PHASE_UNKNOWN, time);
	}
}

static void take_record(struct wait_source *source, const struct perf_event_header *header,
			struct cursor body, uint32_t cpu)
{
	struct switch_waits *waits = (struct switch_waits *)source;
	uint64_t time = perf_record_time(&source->environment.events->tracker, header, body);

	if (header->type == PERF_RECORD_SWITCH || header->type == PERF_RECORD_SWITCH_CPU_WIDE)
		take_switch(waits, header, body, cpu, time);
	else if (header->type == PERF_RECORD_EXIT && cursor_bytes(&body, sizeof(uint64_t)))
		retire(waits, cursor_u32(&body), cpu, time); /* after the process and its parent */
	else if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC)
		take_exec(waits, (int32_t)cursor_u32(&body), cpu, time);
	else if (header->type == PERF_RECORD_LOST)
		take_loss(waits, time);
}

static void read_stack(struct switch_waits *waits, struct thread_state *thread)
{
	if (!thread->stack_read_at && thread->wait.state != 'R' &&
	    procfs_stack_read(waits->source.environment.resolver, thread->pid, thread->tid,
			      &thread->wait))
		thread->stack_read_at = clock_now();
}

static void read_stacks_until(struct switch_waits *waits, uint64_t deadline)
{
	id_vector *queue = &waits->queue;
	size_t done = 0;

	for (; done < queue->count && clock_now() < deadline; done++) {
		struct thread_state *thread = map_get(&waits->threads, queue->items[done]);

		if (!thread)
			continue;
		thread->is_queued = false;
		if (thread->phase == PHASE_WAITING || thread->phase == PHASE_UNKNOWN)
			read_stack(waits, thread);
	}
	queue->count -= done;
	if (done)
		memmove(queue->items, queue->items + done, queue->count * sizeof(*queue->items));
}

static void catch_up(struct wait_source *source)
{
	read_stacks_until((struct switch_waits *)source, clock_now() + STACK_READING_TIME);
}

static bool is_waiting(const struct switch_waits *waits, const struct thread_state *thread)
{
	return thread->phase == PHASE_WAITING ||
	       (thread->phase == PHASE_UNKNOWN && thread->stack_read_at &&
		is_on_wanted_cpu(waits, thread->wait.cpu));
}

/* Of a cgroup, only the threads that switch become known. */
static void start(struct wait_source *source, uint64_t time)
{
	struct switch_waits *waits = (struct switch_waits *)source;
	const struct target *target = source->environment.events->target;

	waits->start_time = time;
	map_each(entry, &source->environment.resolver->tasks.threads) {
		const struct task *task = entry->value;

		if (!task->has_exited && !target->cgroup &&
		    !source->environment.events->starts_at_exec &&
		    target_includes_thread(target, task->process->pid, task->tid))
			add_thread(waits, task->process->pid, task->tid, PHASE_UNKNOWN, time);
	}
}

static void report_long(struct wait_source *source, uint64_t time)
{
	struct switch_waits *waits = (struct switch_waits *)source;

	map_each(entry, &waits->threads) {
		struct thread_state *thread = entry->value;

		if (!is_waiting(waits, thread) || thread->was_reported ||
		    thread->wait.start + LONG_WAIT > time)
			continue;
		thread->was_reported = true;
		deliver_wait(waits, thread, time, true);
	}
}

static void report_totals(struct wait_source *source, uint64_t time)
{
	struct switch_waits *waits = (struct switch_waits *)source;

	map_each(entry, &waits->threads) {
		struct thread_state *thread = entry->value;

		if (thread->phase == PHASE_ON_CPU && is_on_wanted_cpu(waits, thread->wait.cpu))
			thread->running += time - MIN(time, thread->wait.start);
		if (!is_waiting(waits, thread))
			thread->wait.start = time;
		deliver_totals(waits, thread, time);
		thread->running = thread->lost = 0;
	}
}

static void report_all(struct wait_source *source, uint64_t time)
{
	struct switch_waits *waits = (struct switch_waits *)source;

	map_each(entry, &waits->threads) {
		struct thread_state *thread = entry->value;

		if (!is_waiting(waits, thread))
			continue;
		thread->was_reported = thread->wait.start + LONG_WAIT <= time;
		deliver_wait(waits, thread, time, true);
	}
}

static void visit_ids(struct wait_source *source, const struct id_visitor *visitor)
{
	map_each(entry, &((struct switch_waits *)source)->threads)
		wait_visit_ids(&((struct thread_state *)entry->value)->wait, visitor);
}

static void halt(struct wait_source *source, uint64_t time)
{
	((struct switch_waits *)source)->end_time = time;
}

static void finish(struct wait_source *source)
{
	struct switch_waits *waits = (struct switch_waits *)source;
	uint64_t time = waits->end_time;

	read_stacks_until(waits, UINT64_MAX);
	map_each(entry, &waits->threads) {
		struct thread_state *thread = entry->value;

		if (is_waiting(waits, thread))
			deliver_wait(waits, thread, time, true);
		else if (thread->phase == PHASE_ON_CPU)
			leave_cpu(waits, thread, time, thread->wait.cpu);
		deliver_totals(waits, thread, time);
	}
}

struct wait_source *switch_waits_create(struct wait_environment environment)
{
	static const struct wait_operations operations = { destroy,
							   start,
							   report_long,
							   halt,
							   finish,
							   report_totals,
							   report_all,
							   visit_ids,
							   .take_record = take_record,
							   .catch_up = catch_up };
	struct switch_waits *waits = NEW(struct switch_waits);

	waits->source =
		(struct wait_source){ .operations = &operations, .environment = environment };
	environment.events->reports_switches = true;
	return &waits->source;
}
