/*
 * Copies the used part of the current thread's stack into a ring. It unwinds nothing.
 *
 * The work is in finding where the used part ends. In order of trust, the top is: that of the
 * alternate signal stack (the interrupted stack is then copied as well); that of the goroutine;
 * where the kernel started the main thread; the thread pointer, under which the C library puts a
 * thread's stack. On any other stack, such as a fibre's, it copies to the end of the mapping but
 * no further than a reach that the reader raises whenever a stack proves to be deeper.
 *
 * The copy takes the target's own time. Each CPU earns a credit of bytes over time,
 * and copies little when that is spent or when the reader falls behind.
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel/bpf/goroutine.h"
#include "kernel/bpf/kernel_types.h"
#include "kernel/bpf/python_capture.h"

/* 1.25 bytes a nanosecond: a stack of 1 MiB at 999 Hz, which costs about a tenth of a CPU. */
#define CREDIT_FOR(nanoseconds) ((nanoseconds) + (nanoseconds) / 4)
#define CREDIT_LIMIT (8 * SAMPLER_STACK_LIMIT)
#define OVERLOAD_COPY_SIZE (16ULL << 10)
#define SIGNAL_FP_STATE_SIZE_LIMIT (16ULL << 10)
#define PID_LEVEL_LIMIT 8
#define CGROUP_LEVEL_LIMIT 16
#define REACH_ENTRIES 4096
/* Frames of the C library lie above the part of a system stack that Go knows. */
#define GO_SYSTEM_STACK_SLACK STACK_PAGE_SIZE

char program_license[] SEC("license") = "Dual MIT/GPL";

const volatile struct sampler_settings settings;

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

/* The id of a task as Sonde's pid namespace sees it; 0 if it is outside. */
__noinline int visible_id(__u64 pid_address)
{
	struct pid *pid = (struct pid *)pid_address;
	unsigned int deepest = BPF_CORE_READ(pid, level);

	for (unsigned int level = 0; level < PID_LEVEL_LIMIT && level <= deepest; level++) {
		struct upid *number = (void *)((char *)&pid->numbers[0] +
					       (__u64)level * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

static __always_inline int visible_pid(struct task_struct *task)
{
	return settings.pid_namespace == FIRST_PID_NAMESPACE
		       ? task->tgid
		       : visible_id((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline int visible_tid(struct task_struct *task)
{
	return settings.pid_namespace == FIRST_PID_NAMESPACE
		       ? task->pid
		       : visible_id((__u64)BPF_CORE_READ(task, thread_pid));
}

struct copy {
	__u64 allowed; /* bytes left for this sample */
	__u32 writer;
	__u32 pieces;
	__u16 shortfall;
	__u16 shortfall_when_spent;
};

static __always_inline void copy_stack(struct copy *copy, __u64 sp, __u64 top)
{
	if (top <= sp)
		return;
	if (top - sp > copy->allowed) {
		top = sp + copy->allowed;
		copy->shortfall = copy->shortfall_when_spent;
	}
	copy->allowed -= top - sp;
	copy->pieces += (__u32)copy_range(sp - RED_ZONE_SIZE, top, copy->writer);
}

static long note_mapping_end(struct task_struct *task, struct vm_area_struct *mapping, __u64 *end)
{
	(void)task;
	*end = mapping->vm_end;
	return 0;
}

static __always_inline __u64 guess_top(struct task_struct *task, __u64 sp, struct copy *copy)
{
	__u32 tid = (__u32)task->pid;
	const __u64 *learned = bpf_map_lookup_elem(&reaches, &tid);
	__u64 reach = learned ? *learned : SAMPLER_FIRST_REACH;
	__u64 end = USER_ADDRESS_END;

	if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_find_vma))
		bpf_find_vma(task, sp, note_mapping_end, &end, 0);
	if (end - sp <= reach)
		return end;
	copy->shortfall = SHORTFALL_REACH;
	return sp + reach;
}

static __always_inline __u64 native_top(struct task_struct *task, __u64 sp, struct copy *copy)
{
	__u64 main_top = BPF_CORE_READ(task, mm, start_stack) + sizeof(__u64);
	__u64 thread_top = task->thread.fsbase;

	if (main_top - sp <= SAMPLER_STACK_LIMIT)
		return main_top;
	if (task != task->group_leader && thread_top - sp <= SAMPLER_STACK_LIMIT)
		return thread_top;
	return guess_top(task, sp, copy);
}

/* Returns the stack pointer from which the rest is to be copied. */
static __always_inline __u64 copy_signal_stack(struct task_struct *task, __u64 sp,
					       struct copy *copy)
{
	__u64 top = task->sas_ss_sp + task->sas_ss_size;

	if (sp - task->sas_ss_sp >= task->sas_ss_size)
		return sp;
	__u64 depth = (__u32)find_signal_frame(top);

	copy_stack(copy, sp, top - depth);
	return depth ? read_user_word(top - depth - SIGNAL_STACK_POINTER_BELOW) : 0;
}

static __always_inline void copy_user_stacks(struct task_struct *task, struct sampler_head *head,
					     struct copy *copy)
{
	__u64 sp = copy_signal_stack(task, head->registers.sp, copy);
	__u64 goroutine = read_user_word(task->thread.fsbase - GOROUTINE_BELOW_THREAD_POINTER);
	struct go_thread go = { 0 };

	if (!sp)
		return;
	if (!find_go_thread(goroutine, &go) &&
	    !find_go_thread(kernel_registers_goroutine(&head->registers), &go))
		go = (struct go_thread){ 0 };
	if (is_on_stack(&go.running, sp)) {
		copy_stack(copy, sp, go.running.stack_high);
		return;
	}
	copy_stack(copy, sp,
		   is_on_stack(&go.system, sp) ? go.system.stack_high + GO_SYSTEM_STACK_SLACK
					       : native_top(task, sp, copy));
	if (go.is_borrowing || !is_on_stack(&go.running, go.running.saved_sp)) {
		copy_stack(copy, go.running.stack_low, go.running.stack_high);
		return;
	}
	head->resume_sp = go.running.saved_sp;
	head->resume_pc = go.running.saved_pc;
	copy_stack(copy, go.running.saved_sp, go.running.stack_high);
}

static __always_inline void take_user_state(struct task_struct *task, struct sampler_head *head,
					    struct sampler_account *account)
{
	__u64 credit = account->credit + CREDIT_FOR(head->time - account->credited_at);
	struct copy copy = { .allowed = settings.stack_limit,
			     .writer = head->record.writer,
			     .shortfall_when_spent = SHORTFALL_LIMIT };

	if (credit > CREDIT_LIMIT)
		credit = CREDIT_LIMIT;
	if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_size / 4 * 3)
		credit = 0;
	if (credit < copy.allowed) {
		copy.allowed = credit > OVERLOAD_COPY_SIZE ? credit : OVERLOAD_COPY_SIZE;
		copy.shortfall_when_spent = SHORTFALL_OVERLOAD;
	}
	__u64 allowed = copy.allowed;

	bpf_probe_read_kernel(&head->registers, sizeof(head->registers),
			      (void *)bpf_task_pt_regs(task));
	copy_user_stacks(task, head, &copy);
	head->has_user_state = 1;
	head->piece_count =
		copy.pieces % RING_FULL +
		(__u32)python_capture(&head->python, head->pid, task->thread.fsbase, copy.writer);
	head->shortfall = copy.pieces >= RING_FULL ? SHORTFALL_OVERLOAD : copy.shortfall;
	account->credit = credit > allowed - copy.allowed ? credit - (allowed - copy.allowed) : 0;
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
	head->event = (__u16)settings.event;
	head->kernel_frame_count = 0;
	head->shortfall = SHORTFALL_NONE;
	head->has_user_state = 0;
	head->python.was_tried = 0;
	head->resume_sp = 0;
	head->resume_pc = 0;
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

static __always_inline void submit(void *record)
{
	bpf_ringbuf_submit(record,
			   bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_size / 8
				   ? BPF_RB_FORCE_WAKEUP
				   : BPF_RB_NO_WAKEUP);
}
