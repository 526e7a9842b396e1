#include "capture/off_cpu/procfs_stack.h"

#include <sys/syscall.h>

#include "arch/x86_64/kernel_layout.h"
#include "base/clock.h"
#include "capture/off_cpu/wait_reasons.h"

static enum wait_reason reason_of(const struct blocked_thread *blocked)
{
	if (blocked->state == 'T')
		return REASON_STOPPED;
	/* Terminals wait in that function too. */
	if (blocked->names_socket && !strcmp(blocked->function, "wait_woken"))
		return REASON_NETWORK;
	/* The kernel names no function while a sleeper lingers on a busy run queue. */
	if (reason_of_function(blocked->function))
		return reason_of_function(blocked->function);
	/* It may be a 32-bit program, whose numbers mean other calls. */
	if ((blocked->sp | blocked->pc) <= UINT32_MAX)
		return REASON_OTHER;
	switch (blocked->system_call) {
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
		return REASON_SLEEP;
	case SYS_futex:
		return REASON_LOCK;
	case SYS_wait4:
	case SYS_waitid:
		return REASON_CHILD;
	default:
		return syscall_polls((uint64_t)blocked->system_call) ? REASON_POLL : REASON_OTHER;
	}
}

bool procfs_stack_read(struct resolver *resolver, int32_t pid, int32_t tid, struct wait *wait)
{
	struct raw_sample raw = { .time = clock_now(), .pid = pid, .tid = tid };
	struct blocked_thread blocked;

	if (!procfs_blocked_thread(tid, &blocked))
		return false;
	wait->state = blocked.state;
	wait->reason = (uint8_t)reason_of(&blocked);
	wait->cpu = blocked.cpu;
	if (!blocked.sp)
		return true;
	registers_from_pc_and_sp(&raw.registers, blocked.pc, blocked.sp);
	struct sample sample = resolver_resolve_blocked(resolver, raw);

	wait->thread = sample.thread;
	wait->stack = sample.stack;
	wait->cut = sample.cut;
	return true;
}
