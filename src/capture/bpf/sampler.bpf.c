/* The BPF programs on perf events: each takes a sample in the event's interrupt. */
#include <linux/bpf_perf_event.h>

#include "capture/bpf/stack_copy.h"
#include "capture/bpf/stolen_ticks.h"
#include "capture/bpf/targets.h"

#define CAPTURE_COST_ENTRIES 4096
/* With fewer frames, the cost is mostly that of seeing their code for the first time. */
#define FRAMES_WORTH_TIMING 64

/*
 * A runtime's frames cannot be counted before they are read, so past samples forecast their cost.
 */
struct capture_cost {
	__u32 kernel_pid;
	struct cost_forecast forecast;
};

/*
 * A plain array, which takes no lock. A process that loses its entry is merely sampled at full
 * rate.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, CAPTURE_COST_ENTRIES);
	__type(key, __u32);
	__type(value, struct capture_cost);
} capture_costs SEC(".maps");

/* One for each event: if two clocks shared a phase, an even stride would starve one of them. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} stride_phase SEC(".maps");

/* The CPU's steal time at the event's previous tick. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} steal_seen SEC(".maps");

/* prev_steal_time_rq comes with CONFIG_PARAVIRT_TIME_ACCOUNTING. Without it, steal time is charged
 * to the task. */
static __always_inline int can_tell_stolen_ticks(void)
{
	return settings.steal_time_offset && bpf_core_field_exists(struct rq, prev_steal_time_rq) &&
	       bpf_core_field_exists(struct bpf_perf_event_data_kern, event) &&
	       bpf_core_field_exists(struct perf_event, hw.hrtimer._softexpires) &&
	       bpf_core_field_exists(struct perf_event, hw.hrtimer.base) &&
	       bpf_core_field_exists(struct hrtimer_clock_base, cpu_base);
}

/* Call it for idle and foreign ticks too, or their steal time counts against the next tick. */
static __always_inline int is_stolen(struct bpf_perf_event_data *context)
{
	__u32 key = 0;
	__u64 *seen = can_tell_stolen_ticks() ? bpf_map_lookup_elem(&steal_seen, &key) : NULL;

	if (!seen)
		return 0;
	struct perf_event *event = BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event);
	const void *timers = BPF_CORE_READ(event, hw.hrtimer.base, cpu_base);
	__u64 lateness = bpf_ktime_get_ns() - (__u64)BPF_CORE_READ(event, hw.hrtimer._softexpires);
	const struct kvm_steal_time *steal_time = timers + settings.steal_time_offset;
	__u64 steal = BPF_CORE_READ(steal_time, steal);
	__u64 gained = steal - *seen;

	*seen = steal;
	return tick_is_stolen(lateness, gained);
}

static __always_inline int is_in_cgroup(void)
{
	for (int level = 0; level < CGROUP_LEVEL_LIMIT; level++) {
		if (bpf_get_current_ancestor_cgroup_id(level) == settings.cgroup)
			return 1;
	}
	return 0;
}

static __always_inline int is_wanted(struct task_struct *task)
{
	if (!settings.keeps_to_targets)
		return !settings.cgroup || is_in_cgroup();
	struct target_task *mark = mark_or_adopt(task);

	if (!mark || mark->awaits_exec)
		return 0;
	__u64 exec_vm = BPF_CORE_READ(task, mm, exec_vm);

	if (exec_vm && exec_vm != mark->exec_vm) {
		mark->exec_vm = exec_vm;
		alert_reader();
	}
	return 1;
}

static __always_inline struct capture_cost *capture_cost_of(struct task_struct *task)
{
	__u32 key = (__u32)task->tgid % CAPTURE_COST_ENTRIES;

	return bpf_map_lookup_elem(&capture_costs, &key);
}

static __always_inline __u64 expected_cost(struct task_struct *task,
					   const struct copy_ranges *ranges,
					   const struct sampler_account *account)
{
	const struct capture_cost *capture = capture_cost_of(task);
	int is_known = capture && capture->kernel_pid == (__u32)task->tgid;

	return ranges->size / STACK_PAGE_SIZE * account->page_cost +
	       (is_known ? capture->forecast.cost : 0);
}

static __always_inline void capture_and_time_frames(struct task_struct *task,
						    struct sampler_head *head,
						    struct sampler_account *account)
{
	struct capture_cost *capture = capture_cost_of(task);
	__u64 start = bpf_ktime_get_ns();
	__u32 frames = 0;

	capture_runtime_frames(task, head);
	if (!capture || !runtimes_count_frames(&head->runtimes, &frames))
		return;
	if (frames >= FRAMES_WORTH_TIMING)
		account->frame_cost =
			cost_blend(account->frame_cost, (bpf_ktime_get_ns() - start) / frames);
	if (capture->kernel_pid != (__u32)task->tgid)
		*capture = (struct capture_cost){ .kernel_pid = (__u32)task->tgid };
	cost_forecast_add(&capture->forecast, frames * account->frame_cost);
}

/* In a pid namespace an exiting task has no ids, so they come from its mark. */
static __always_inline void recall_ids(struct task_struct *task, struct sampler_head *head)
{
	const struct target_task *mark = target_mark(task);

	if (!mark)
		return;
	head->pid = mark->pid;
	head->tid = mark->tid;
}

/* In nanoseconds. The timer skips the ticks that fall within its own interrupt. */
static __always_inline __u64 whole_periods_since(__u64 time, __u64 period)
{
	return (bpf_ktime_get_ns() - time) / period * period;
}

static __always_inline int is_tick_due(__u64 stride)
{
	__u32 key = 0;

	if (stride == 1)
		return 1;
	__u64 *phase = bpf_map_lookup_elem(&stride_phase, &key);

	return phase && stride_advance(phase, stride);
}

/* Only the first event is compared with the target's CPU time. */
static __always_inline void add_passed_over(struct sampler_account *account, __s64 nanoseconds)
{
	if (!settings.event)
		account->passed_over += nanoseconds;
}

/*
 * One clock tick can stand for several, so ticks are skipped, and no stack is cut, to save time or
 * room.
 */
static __always_inline void take_tick(struct bpf_perf_event_data *context, struct task_struct *task,
				      struct sampler_account *account, __u64 time)
{
	struct copy_ranges ranges = { 0 };
	__u64 backlog = ring_backlog();

	if (has_user_stack(task))
		find_copy_ranges(task, &ranges, settings.stack_limit, SHORTFALL_LIMIT);
	__u64 for_depth =
		stride_for_cost(expected_cost(task, &ranges, account), context->sample_period);
	__u64 stride = for_depth * stride_for_backlog(backlog, settings.ring_size);

	add_passed_over(account, (__s64)context->sample_period);
	if (!is_tick_due(stride))
		return;
	add_passed_over(account, -(__s64)(context->sample_period * stride));
	int has_room = backlog + ranges.size + RING_HEADROOM < settings.ring_size;
	struct sampler_head *head = has_room ? ring_reserve(sizeof(*head)) : NULL;

	if (!head) {
		account->lost_samples += stride;
		return;
	}
	describe_task(head, task, SAMPLER_SAMPLE);
	if (!head->tid && settings.keeps_to_targets)
		recall_ids(task, head);
	head->time = time;
	head->period = context->sample_period * stride;
	head->stride = (__u32)stride;
	head->stride_for_depth = (__u32)for_depth;
	take_kernel_frames(context, head);
	if (ranges.has_user_state) {
		copy_stacks(task, &ranges, head, account);
		capture_and_time_frames(task, head, account);
	}
	submit(head);
	add_passed_over(account, (__s64)whole_periods_since(time, context->sample_period));
}

static __always_inline struct sampler_account *admit(struct task_struct *task)
{
	return is_wanted(task) ? this_account() : NULL;
}

/*
 * Returning 0 makes perf write no sample of its own. The time is taken before the reservation, so
 * no later record in the ring is about an earlier time in this thread.
 */

SEC("perf_event")
int sonde_tick(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct sampler_account *account = is_stolen(context) ? NULL : admit(task);

	if (account)
		take_tick(context, task, account, bpf_ktime_get_ns());
	return 0;
}

SEC("perf_event")
int sonde_sample(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct sampler_account *account = admit(task);

	if (!account)
		return 0;
	__u64 time = bpf_ktime_get_ns();
	struct sampler_head *head = ring_reserve(sizeof(*head));

	if (!head) {
		account->lost_samples++;
		return 0;
	}
	describe_task(head, task, SAMPLER_SAMPLE);
	head->time = time;
	head->period = context->sample_period;
	head->data_address = context->addr;
	take_kernel_frames(context, head);
	if (has_user_stack(task))
		take_user_state(task, head, account);
	submit(head);
	return 0;
}

/* For --call-graph fp, where perf takes the stacks. */
SEC("perf_event")
int sonde_filter(struct bpf_perf_event_data *context)
{
	return !is_stolen(context) && is_wanted(bpf_get_current_task_btf());
}
