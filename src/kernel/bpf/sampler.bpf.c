/* Takes a sample for a perf event, in its interrupt. */
#include <linux/bpf_perf_event.h>

#include "kernel/bpf/stack_copy.h"

static __always_inline int is_in_cgroup(void)
{
	for (int level = 0; level < CGROUP_LEVEL_LIMIT; level++) {
		if (bpf_get_current_ancestor_cgroup_id(level) == settings.cgroup)
			return 1;
	}
	return 0;
}

SEC("perf_event")
int sonde_sample(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	/* Taken before the reservation, so no later record in the ring is about an earlier moment
	 * of this thread. */
	__u64 time = bpf_ktime_get_ns();
	struct sampler_account *account = this_account();

	if (!account || (settings.cgroup && !is_in_cgroup()))
		return 0;
	struct sampler_head *head = bpf_ringbuf_reserve(&ring, sizeof(*head), 0);

	if (!head) {
		account->lost_samples++;
		return 0;
	}
	describe_task(head, task, SAMPLER_SAMPLE);
	head->time = time;
	head->period = context->sample_period;
	take_kernel_frames(context, head);
	if (has_user_stack(task))
		take_user_state(task, head, account);
	submit(head);
	return 0; /* perf writes no sample of its own */
}
