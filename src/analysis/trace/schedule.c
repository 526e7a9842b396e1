#include "analysis/trace/schedule.h"

#include <inttypes.h>

#include "base/text.h"

struct cpu_state {
	struct cpu_run run;
	bool has_had_gap;
};

struct thread_state {
	struct wait wait; /* its thread is 0 while it runs */
	uint64_t woken_at;
	uint32_t waking_class;	 /* of the event that woke it, plus 1 */
	enum wait_reason reason; /* that its system call suggests */
};

void schedule_deinit(struct schedule *schedule)
{
	map_each(entry, &schedule->cpus)
		free(entry->value);
	map_each(entry, &schedule->threads)
		free(entry->value);
	map_deinit(&schedule->cpus);
	map_deinit(&schedule->threads);
}

static bool is_idle(const struct schedule *schedule, thread_id id)
{
	return !schedule->profile->threads.items[id].tid;
}

static struct thread_state *state_of(struct schedule *schedule, thread_id id)
{
	uint64_t key = thread_key(schedule->profile, id);
	struct thread_state *state = map_get(&schedule->threads, key);

	if (!state)
		map_put(&schedule->threads, key, state = NEW(struct thread_state));
	return state;
}

static enum wait_reason reason_of_system_call(const char *name)
{
	if (TEXT_IS_ANY(name, "futex", "futex_time64", "futex_waitv", "flock"))
		return REASON_LOCK;
	if (TEXT_STARTS_WITH_ANY(name, "nanosleep", "clock_nanosleep", "pause", "rt_sigtimedwait"))
		return REASON_SLEEP;
	if (TEXT_STARTS_WITH_ANY(name, "poll", "ppoll", "select", "_newselect", "pselect",
				 "epoll_"))
		return REASON_POLL;
	if (TEXT_STARTS_WITH_ANY(name, "recv", "send", "accept", "connect"))
		return REASON_NETWORK;
	if (TEXT_IS_ANY(name, "fsync", "fdatasync", "sync", "syncfs"))
		return REASON_DISK;
	return TEXT_IS_ANY(name, "wait4", "waitid", "waitpid", "vfork") ? REASON_CHILD
									: REASON_OTHER;
}

static void end_run(struct schedule *schedule, struct cpu_run run, uint64_t time)
{
	run.length = time - MIN(time, run.start);
	if (schedule->accept_run)
		schedule->accept_run(schedule->context, &run);
}

static void end_wait(struct schedule *schedule, struct thread_state *state, uint64_t time,
		     bool is_open)
{
	struct wait wait = state->wait;
	uint64_t end = MAX(time, wait.start);
	uint64_t woken_at = state->woken_at ? MIN(MAX(state->woken_at, wait.start), end) : end;

	state->wait = (struct wait){ 0 };
	state->woken_at = 0;
	wait.length = wait.weight = (struct wait_time){ woken_at - wait.start, end - woken_at };
	wait.is_open = is_open;
	if (wait.thread && schedule->accept_wait && end > wait.start)
		schedule->accept_wait(schedule->context, &wait);
}

static void begin_wait(struct schedule *schedule, const struct trace_event *event)
{
	struct thread_state *state = state_of(schedule, event->thread);
	bool is_runnable = event->state == 'R';

	state->woken_at = is_runnable ? event->time : 0;
	state->waking_class = 0;
	state->wait = (struct wait){
		.start = event->time,
		.thread =
			event->state == 'Z' || is_idle(schedule, event->thread) ? 0 : event->thread,
		.cpu = event->cpu,
		.reason = (uint8_t)(is_runnable		  ? REASON_PREEMPTED
				    : event->state == 'T' ? REASON_STOPPED
							  : state->reason),
		.state = event->state,
	};
}

static void take_switch(struct schedule *schedule, const struct trace_event *event)
{
	const struct profile *profile = schedule->profile;
	uint64_t key = host_key(profile, event->thread, event->cpu);
	struct cpu_state *cpu = map_get(&schedule->cpus, key);

	if (!schedule->switches++)
		schedule->first_time = event->time;
	if (!cpu) {
		map_put(&schedule->cpus, key, cpu = NEW(struct cpu_state));
	} else if (thread_key(profile, cpu->run.thread) == thread_key(profile, event->thread)) {
		cpu->run.thread = event->thread;
		end_run(schedule, cpu->run, event->time);
	} else {
		schedule->gaps++;
		cpu->has_had_gap = true;
	}
	cpu->run = (struct cpu_run){ event->time, 0, event->other, event->cpu };
	begin_wait(schedule, event);
	end_wait(schedule, state_of(schedule, event->other), event->time, false);
}

static void take_wakeup(struct schedule *schedule, const struct trace_event *event)
{
	bool is_new = !map_get(&schedule->threads, thread_key(schedule->profile, event->other));
	struct thread_state *state = state_of(schedule, event->other);

	/* A thread that is woken again has run meanwhile, though the trace lacks the switch. */
	if (is_new || (state->woken_at && state->waking_class == event->class + 1)) {
		state->woken_at = 0;
		state->wait = (struct wait){ .start = event->time,
					     .thread = event->other,
					     .cpu = event->cpu,
					     .state = STATE_UNKNOWN };
	}
	if (!state->wait.thread || state->woken_at)
		return;
	state->woken_at = event->time;
	state->waking_class = event->class + 1;
	state->wait.waker =
		is_idle(schedule, event->thread)
			? profile_intern_host_thread(schedule->profile,
						     thread_host(schedule->profile, event->thread),
						     0, "[interrupt]")
			: event->thread;
}

void schedule_add(struct schedule *schedule, const struct trace_event *event)
{
	const struct trace_class *class = trace_class_of(schedule->profile, event);

	if (class->kind == TRACE_KIND_SWITCH)
		take_switch(schedule, event);
	else if (class->kind == TRACE_KIND_WAKEUP)
		take_wakeup(schedule, event);
	else if (class->slice_kind == SLICE_SYSTEM_CALL && schedule->switches)
		state_of(schedule, event->thread)->reason =
			class->kind == TRACE_KIND_BEGIN
				? reason_of_system_call(
					  profile_function_at(schedule->profile, event->location))
				: REASON_OTHER;
}

void schedule_finish(struct schedule *schedule)
{
	const struct profile *profile = schedule->profile;

	map_each(entry, &schedule->cpus) {
		const struct cpu_state *cpu = entry->value;

		if (!cpu->has_had_gap)
			end_run(schedule, cpu->run, thread_host_end(profile, cpu->run.thread));
	}
	if (!schedule->switches || schedule->gaps)
		return;
	map_each(entry, &schedule->threads) {
		struct thread_state *state = entry->value;

		end_wait(schedule, state, thread_host_end(profile, state->wait.thread), true);
	}
}

char *schedule_explain_gaps(const struct schedule *schedule)
{
	if (!schedule->gaps)
		return NULL;
	return string_format("before %" PRIu64 " of %" PRIu64
			     " switches another is missing, so the "
			     "time around them is left out; trace the whole machine in a session, "
			     "or use `sonde record --off-cpu`",
			     schedule->gaps, schedule->switches);
}
