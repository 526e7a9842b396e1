#include "capture/target/target_run.h"

#include <poll.h>

#include "base/clock.h"
#include "base/message.h"
#include "unwind/runtime_set.h"

#define EXIT_CHECK_INTERVAL (50 * MILLISECOND)
#define COMMAND_GRACE (2 * SECOND)

struct error *target_run_init(struct target_run *run, const struct target *target,
			      struct signals *signals, enum child_streams streams,
			      enum target_run_purpose purpose)
{
	*run = (struct target_run){
		.target = target, .signals = signals, .child.channel = -1, .deadline = UINT64_MAX
	};
	TRY(target_check(target));
	if (!target->command)
		return NULL;
	bool is_sampled = purpose == RUN_TO_SAMPLE && target_is_command(target);
	AUTO_FREE char *program = is_sampled ? child_find_program(target->command[0]) : NULL;

	return child_init(&run->child,
			  is_sampled ? runtime_adjust_command(target->command, program, &run->words)
				     : target->command,
			  &signals->inherited_mask, streams);
}

void target_run_deinit(struct target_run *run)
{
	child_deinit(&run->child);
	arena_deinit(&run->words);
}

int target_run_child_pid(const struct target_run *run)
{
	return target_is_command(run->target) ? run->child.pid : 0;
}

struct error *target_run_begin(struct target_run *run, uint64_t duration)
{
	if (duration)
		run->deadline = clock_now() + duration;
	return run->target->command ? child_release(&run->child) : NULL;
}

bool target_run_is_over(struct target_run *run)
{
	uint64_t now = clock_now();

	run->was_stopped |= signals_ask_to_stop(run->signals) || now >= run->deadline;
	if (run->was_stopped || (run->target->command && child_wait(&run->child, 0)))
		return true;
	if (now < run->next_exit_check)
		return false;
	run->next_exit_check = now + EXIT_CHECK_INTERVAL;
	return target_has_exited(run->target);
}

void target_run_sleep(struct target_run *run, uint64_t time)
{
	uint64_t now = clock_now();
	uint64_t end =
		MIN(MIN(time, run->deadline),
		    now + (target_names_tasks(run->target) ? EXIT_CHECK_INTERVAL : SECOND - 1));
	struct timespec timeout = { .tv_nsec = (long)(end - MIN(end, now)) };

	ppoll(&(struct pollfd){ .fd = run->signals->fd, .events = POLLIN }, 1, &timeout, NULL);
}

/* Sonde started the command, so it ends it, as perf does. It never kills it outright. */
void target_run_end(struct target_run *run)
{
	struct child *child = &run->child;

	if (child_is_held(child) ||
	    child_wait(child, run->signals->came_from_terminal ? COMMAND_GRACE : 0))
		return;
	run->was_stopped = true;
	kill(child->pid, SIGTERM);
	kill(child->pid, SIGCONT);
	if (!child_wait(child, COMMAND_GRACE))
		message("%s did not end on SIGTERM, and still runs as process %d", child->program,
			child->pid);
}

void target_run_await_command(struct target_run *run)
{
	while (target_run_child_pid(run) && !child_is_held(&run->child) && !target_run_is_over(run))
		target_run_sleep(run, UINT64_MAX);
	target_run_end(run);
}

int target_run_status(const struct target_run *run)
{
	return run->was_stopped ? 0 : run->child.status;
}
