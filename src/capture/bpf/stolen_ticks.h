/*
 * Tells which ticks of a clock fell in steal time, when a hypervisor had taken the CPU away.
 *
 * The scheduler charges steal time to no task, but a timer that expires in it still fires, as soon
 * as the CPU is back. Such a tick is late, and the CPU's steal time has grown by most of that.
 * Without those ticks, the rest are spread evenly over the time that was charged. Lateness alone
 * will not do: a task that has interrupts off, or whose page the host is fetching, is charged.
 * The tests include this too, so it needs no libc.
 */
#pragma once

#include <linux/types.h>

/* A virtual machine's timer may be this late with no steal time. In nanoseconds. */
#define TIMER_LATENCY 50000

/* `steal` is what the CPU's steal time has gained since the previous tick. */
static inline int tick_is_stolen(__u64 lateness, __u64 steal)
{
	return lateness > TIMER_LATENCY && steal >= lateness / 2;
}
