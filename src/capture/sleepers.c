#include "capture/sleepers.h"

#include "base/clock.h"
#include "stacks/wait_reasons.h"

static enum wait_reason reason_of(const struct sleeper *sleeper)
{
	if (sleeper->state == 'T')
		return REASON_STOPPED;
	/* Terminals wait in that function too. */
	if (sleeper->names_socket && !strcmp(sleeper->function, "wait_woken"))
		return REASON_NETWORK;
	return reason_of_function(sleeper->function);
}

bool sleeper_look(struct resolver *resolver, int32_t pid, int32_t tid, struct wait *wait)
{
	struct raw_sample raw = { .time = clock_now(), .pid = pid, .tid = tid };
	struct sleeper sleeper;

	if (!procfs_sleeper(tid, &sleeper))
		return false;
	wait->state = sleeper.state;
	wait->reason = (uint8_t)reason_of(&sleeper);
	wait->cpu = sleeper.cpu;
	if (!sleeper.sp)
		return true;
	registers_from_place(&raw.registers, sleeper.pc, sleeper.sp);
	struct sample sample = resolver_resolve_still(resolver, raw);

	wait->thread = sample.thread;
	wait->stack = sample.stack;
	wait->cut = sample.cut;
	return true;
}
