/*
 * Copies the user stack for ustack(). A D program tail-calls one of these at the end of a firing.
 */
#include "capture/bpf/stack_copy.h"
#include "dtrace/library/abi.h"

static __always_inline int take_stack(enum d_context context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 time = bpf_ktime_get_ns();
	struct sampler_account *account = this_account();

	if (!account)
		return 0;
	struct sampler_head *head = ring_reserve(sizeof(*head));

	if (!head) {
		account->lost_samples++;
		return 0;
	}
	describe_task(head, task, SAMPLER_SAMPLE);
	/* A tracepoint may be preempted, so the CPU does not tell writers apart. */
	head->record.writer = head->kernel_tid * D_CONTEXT_COUNT + context;
	head->time = time;
	head->event = context;
	if (has_user_stack(task))
		take_user_state(task, head, account);
	submit(head);
	return 0;
}

/* A tail call must go to a program of the same type. These are in the order of enum d_context. */
#define COPIER(kind, name, context)                                                                \
	SEC(kind)                                                                                  \
	int name(void *unused)                                                                     \
	{                                                                                          \
		(void)unused;                                                                      \
		return take_stack(context);                                                        \
	}

COPIER("raw_tp", sonde_stack_0, D_IN_TRACEPOINT)
COPIER("perf_event", sonde_stack_1, D_IN_TIMER)
COPIER("tracepoint", sonde_stack_2, D_IN_EVENT)
COPIER("kprobe", sonde_stack_3, D_IN_BREAKPOINT)
COPIER("kprobe", sonde_stack_4, D_IN_KPROBE_LINK)
COPIER("kprobe", sonde_stack_5, D_IN_UPROBE_LINK)
