/*
 * Tracks each CPU's interrupt context from the irq, softirq and hrtimer tracepoints, to tell
 * whether a wake-up comes from the current thread or from an interrupt that landed on it. The
 * kernel's preempt_count is readable only with CONFIG_KALLSYMS_ALL, and names no source.
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "capture/bpf/waits_abi.h"
#include "linux/bpf/kernel_types.h"

/* Each level of interrupt writes its own members, so none can undo another's change. */
struct irq_state {
	__u8 soft;
	__u8 device;
	__u8 timer;
	__u8 has_sent_locally; /* so the next network softirq is the thread's own work */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct irq_state);
} irq_states SEC(".maps");

static __always_inline struct irq_state *this_irq_state(void)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(&irq_states, &key);
}

/* A bit set of enum irq_context; 0 in task context. */
static __always_inline __u16 current_irq_context(struct task_struct *current)
{
	const struct irq_state *now = this_irq_state();
	__u16 set = now ? now->soft | now->device | now->timer : 0;

	/* The idle task wakes nobody, except from an interrupt. */
	return set || current->pid ? set : IN_DEVICE_INTERRUPT;
}

SEC("tp_btf/softirq_entry")
int sonde_softirq(const __u64 *arguments)
{
	struct irq_state *now = this_irq_state();

	if (now && (__u32)arguments[0] != NET_RX_SOFTIRQ)
		now->soft = IN_SOFTIRQ;
	else if (now && !now->has_sent_locally)
		now->soft = IN_NETWORK;
	return 0;
}

SEC("tp_btf/softirq_exit")
int sonde_softirq_end(const __u64 *arguments)
{
	struct irq_state *now = this_irq_state();

	if (!now)
		return 0;
	now->soft = 0;
	if ((__u32)arguments[0] == NET_RX_SOFTIRQ)
		now->has_sent_locally = 0;
	return 0;
}

/* Loopback and veth devices hand their packets on through this. */
SEC("tp_btf/netif_rx")
int sonde_local_packet(const __u64 *arguments)
{
	struct irq_state *now = this_irq_state();

	(void)arguments;
	if (now && !(now->soft | now->device | now->timer))
		now->has_sent_locally = 1;
	return 0;
}

#define SET_AT_TRACEPOINT(tracepoint, program, member, value)                                      \
	SEC("tp_btf/" tracepoint)                                                                  \
	int program(const __u64 *arguments)                                                        \
	{                                                                                          \
		struct irq_state *now = this_irq_state();                                          \
                                                                                                   \
		(void)arguments;                                                                   \
		if (now)                                                                           \
			now->member = value;                                                       \
		return 0;                                                                          \
	}

SET_AT_TRACEPOINT("irq_handler_entry", sonde_device, device, IN_DEVICE_INTERRUPT)
SET_AT_TRACEPOINT("irq_handler_exit", sonde_device_end, device, 0)
SET_AT_TRACEPOINT("hrtimer_expire_entry", sonde_timer, timer, IN_TIMER)
SET_AT_TRACEPOINT("hrtimer_expire_exit", sonde_timer_end, timer, 0)
