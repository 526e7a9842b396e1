/*
 * Copies the used part of the current thread's stack into a ring buffer. It unwinds nothing.
 *
 * The work is in finding where the used part ends. In order of trust, the top is: that of the
 * alternate signal stack (the interrupted stack is then copied as well); what a runtime's `stacks`
 * hook says; mm->start_stack for the main thread; the thread pointer, below which the C library
 * puts a thread's stack. Any other stack, such as a fibre's, is copied to the end of its mapping,
 * but no further than a reach that user space raises whenever a stack proves to be deeper.
 *
 * The copy takes the target's own time, so its ranges are worked out first. A clock then samples a
 * deep stack less often; see stride.h. For other events each CPU has a token bucket of bytes, its
 * credit, and copies little when that is spent or when user space falls behind.
 */
#pragma once

#include "capture/bpf/stride.h"
#include "capture/bpf/task_ids.h"
#include "runtimes/bpf_hooks.h"

/* 1.25 bytes a nanosecond: a stack of 1 MiB at 999 Hz, which costs about a tenth of a CPU. */
#define CREDIT_FOR(nanoseconds) ((nanoseconds) + (nanoseconds) / 4)
#define CREDIT_LIMIT (8 * SAMPLER_STACK_LIMIT)
#define OVERLOAD_COPY_SIZE (16ULL << 10)
#define SIGNAL_FP_STATE_SIZE_LIMIT (16ULL << 10)
/* Room for a sample's header, its runtimes' frames and the unused parts of its pieces. */
#define RING_HEADROOM (256ULL << 10)
/* In a shorter copy, the first and last pages are too large a part of the cost. */
#define PAGES_WORTH_TIMING 8
#define CGROUP_LEVEL_LIMIT 16
#define REACH_ENTRIES 4096

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct sampler_account);
} accounts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, REACH_ENTRIES);
	__type(key, __u32);
	__type(value, __u64);
} reaches SEC(".maps");

/* How far below `top` the first signal frame's floating-point state lies; 0 if there is none. */
__noinline int find_signal_frame(__u64 top)
{
	__u64 state = top & ~(SIGNAL_FP_STATE_ALIGNMENT - 1);

	for (__u64 depth = 0; depth < SIGNAL_FP_STATE_SIZE_LIMIT;
	     depth += SIGNAL_FP_STATE_ALIGNMENT) {
		__u64 pointer = 0;

		bpf_probe_read_user(&pointer, sizeof(pointer),
				    (const void *)(state - depth - SIGNAL_FP_STATE_POINTER_BELOW));
		if (pointer == state - depth)
			return (int)(top - pointer);
	}
	return 0;
}

/* The ranges of stack that one sample will copy. All zeroes is nothing. */
struct copy_ranges {
	struct stack_range signal;
	struct thread_stacks stacks;
	struct runtime_stacks runtimes;
	__u64 size;
	__u64 limit;
	__u16 shortfall;
	__u16 shortfall_at_limit;
	__u16 has_user_state;
};

static __always_inline struct stack_range admit_range(struct copy_ranges *ranges, __u64 sp,
						      __u64 top)
{
	if (top <= sp)
		return (struct stack_range){ 0 };
	if (top - sp > ranges->limit - ranges->size) {
		top = sp + (ranges->limit - ranges->size);
		ranges->shortfall = ranges->shortfall_at_limit;
	}
	ranges->size += top - sp;
	return (struct stack_range){ sp, top };
}

static long store_mapping_end(struct task_struct *task, struct vm_area_struct *mapping, __u64 *end)
{
	(void)task;
	*end = mapping->vm_end;
	return 0;
}

static __always_inline __u64 guess_top(struct task_struct *task, __u64 sp,
				       struct copy_ranges *ranges)
{
	__u32 tid = (__u32)task->pid;
	const __u64 *learned = bpf_map_lookup_elem(&reaches, &tid);
	__u64 reach = learned ? *learned : SAMPLER_FIRST_REACH;
	__u64 end = USER_ADDRESS_END;

	if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_find_vma))
		bpf_find_vma(task, sp, store_mapping_end, &end, 0);
	if (end - sp <= reach)
		return end;
	ranges->shortfall = SHORTFALL_REACH;
	return sp + reach;
}

static __always_inline __u64 native_top(struct task_struct *task, __u64 sp,
					struct copy_ranges *ranges)
{
	__u64 main_top = BPF_CORE_READ(task, mm, start_stack) + sizeof(__u64);
	__u64 thread_top = task->thread.fsbase;

	if (main_top - sp <= SAMPLER_STACK_LIMIT)
		return main_top;
	if (task != task->group_leader && thread_top - sp <= SAMPLER_STACK_LIMIT)
		return thread_top;
	/* The registers are from before the exec. */
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return sp;
	return guess_top(task, sp, ranges);
}

/* Returns the stack pointer from which the rest is to be copied. */
static __always_inline __u64 find_signal_stack(struct task_struct *task, __u64 sp,
					       struct copy_ranges *ranges)
{
	__u64 top = task->sas_ss_sp + task->sas_ss_size;

	if (sp - task->sas_ss_sp >= task->sas_ss_size)
		return sp;
	__u64 depth = (__u32)find_signal_frame(top);

	ranges->signal = admit_range(ranges, sp, top - depth);
	return depth ? read_user_word(top - depth - SIGNAL_STACK_POINTER_BELOW) : 0;
}

static __always_inline void find_copy_ranges(struct task_struct *task, struct copy_ranges *ranges,
					     __u64 limit, enum sampler_shortfall at_limit)
{
	const struct kernel_registers *registers = (void *)bpf_task_pt_regs(task);

	*ranges = (struct copy_ranges){ .limit = limit,
					.shortfall_at_limit = at_limit,
					.has_user_state = 1 };
	__u64 sp = find_signal_stack(task, read_register(&registers->sp), ranges);
	struct thread_stacks *stacks = &ranges->stacks;

	if (!sp)
		return;
	stacks->native.sp = sp;
	runtimes_find_stacks(&ranges->runtimes, stacks, task->thread.fsbase, registers);
	if (stacks->is_on_coroutine)
		stacks->coroutine =
			admit_range(ranges, stacks->coroutine.sp, stacks->coroutine.top);
	sp = stacks->native.sp;
	if (sp)
		stacks->native = admit_range(ranges, sp,
					     stacks->native.top ? stacks->native.top
								: native_top(task, sp, ranges));
	if (!stacks->is_on_coroutine)
		stacks->coroutine =
			admit_range(ranges, stacks->coroutine.sp, stacks->coroutine.top);
}

static __always_inline __u32 copy_stack(struct stack_range range, __u32 writer)
{
	return range.top ? (__u32)copy_range(range.sp - RED_ZONE_SIZE, range.top, writer) : 0;
}

static __always_inline void copy_stacks(struct task_struct *task, const struct copy_ranges *ranges,
					struct sampler_head *head, struct sampler_account *account)
{
	__u64 pages = ranges->size / STACK_PAGE_SIZE;
	__u32 pieces = copy_stack(ranges->signal, head->record.writer);

	pieces += copy_stack(ranges->stacks.native, head->record.writer);
	pieces += copy_stack(ranges->stacks.coroutine, head->record.writer);
	if (pages >= PAGES_WORTH_TIMING)
		account->page_cost =
			cost_blend(account->page_cost, (bpf_ktime_get_ns() - head->time) / pages);
	bpf_probe_read_kernel(&head->registers, sizeof(head->registers),
			      (void *)bpf_task_pt_regs(task));
	head->has_user_state = 1;
	head->runtimes.stacks = ranges->runtimes;
	head->piece_count = pieces % RING_FULL;
	head->shortfall = pieces >= RING_FULL ? SHORTFALL_OVERLOAD : ranges->shortfall;
}

static __always_inline void capture_runtime_frames(struct task_struct *task,
						   struct sampler_head *head)
{
	head->piece_count += runtimes_capture(&head->runtimes, head->pid, task->thread.fsbase,
					      head->record.writer, head->time);
}

/* Copies the stacks and captures the runtimes' frames, within the CPU's credit. */
static __always_inline void take_user_state(struct task_struct *task, struct sampler_head *head,
					    struct sampler_account *account)
{
	__u64 credit = account->credit + CREDIT_FOR(head->time - account->credited_at);
	enum sampler_shortfall at_limit = SHORTFALL_LIMIT;
	__u64 limit = settings.stack_limit;
	struct copy_ranges ranges;

	if (credit > CREDIT_LIMIT)
		credit = CREDIT_LIMIT;
	if (ring_backlog() > settings.ring_size / 4 * 3)
		credit = 0;
	if (credit < limit) {
		limit = credit > OVERLOAD_COPY_SIZE ? credit : OVERLOAD_COPY_SIZE;
		at_limit = SHORTFALL_OVERLOAD;
	}
	find_copy_ranges(task, &ranges, limit, at_limit);
	copy_stacks(task, &ranges, head, account);
	capture_runtime_frames(task, head);
	account->credit = credit > ranges.size ? credit - ranges.size : 0;
	account->credited_at = head->time;
}

/* Fills in all but the time, the kernel's frames and the user state. */
static __always_inline void describe_task(struct sampler_head *head, struct task_struct *task,
					  enum sampler_record_kind kind)
{
	head->cpu = bpf_get_smp_processor_id();
	head->record = (struct sampler_record){ kind, head->cpu * SAMPLER_KIND_COUNT + kind };
	head->period = 0;
	head->pid = visible_pid(task);
	head->tid = visible_tid(task);
	head->kernel_tid = (__u32)task->pid;
	head->piece_count = 0;
	head->stride = 1;
	head->stride_for_depth = 1;
	head->event = (__u16)settings.event;
	head->kernel_frame_count = 0;
	head->shortfall = SHORTFALL_NONE;
	head->has_user_state = 0;
	runtimes_clear(&head->runtimes);
	bpf_probe_read_kernel(head->name, sizeof(head->name), task->comm);
}

static __always_inline void count_kernel_frames(struct sampler_head *head, long size)
{
	head->kernel_frame_count = size > 0 ? (__u16)((__u64)size / sizeof(__u64)) : 0;
}

static __always_inline void take_kernel_frames(void *context, struct sampler_head *head)
{
	count_kernel_frames(
		head, bpf_get_stack(context, head->kernel_frames, sizeof(head->kernel_frames), 0));
}

/* A task has no stack to read while exec builds it, or once exit has dropped its memory. */
static __always_inline int has_user_stack(struct task_struct *task)
{
	return !(task->flags & (PF_KTHREAD | PF_IO_WORKER)) && BPF_CORE_READ(task, mm, start_stack);
}

static __always_inline struct sampler_account *this_account(void)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(&accounts, &key);
}
