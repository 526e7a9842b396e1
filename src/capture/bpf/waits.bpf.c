/*
 * Off-CPU profiling in BPF: follows threads through sched_switch and sched_waking, and records
 * their waits with stacks.
 *
 * A switch costs a clock reading and a few stores. A wait's length is known only when its thread
 * gets a CPU back, and wait_sampling.h then decides whether it is worth its stacks. The kernel and
 * user stacks are still as they were when the wait began. They are taken as soon as the thread
 * resumes, once the run queue's lock is released.
 *
 * Newer kernels have a tracepoint there, sched_exit_tp. On older ones sched_switch leaves a pending
 * wait in the per-CPU state and raises a self-interrupt: it writes to a perf buffer of its own CPU,
 * whose wake-up is an irq_work. Interrupts are off until the switch is done, so irq_work_entry
 * fires on the incoming thread, still inside the scheduler.
 *
 * Rejected: sys_exit slows every system call on the machine, and misses page faults and preemption.
 * Choosing as a wait begins would lose most long waits of a thread that also has many short ones.
 *
 * A task iterator finds the waits that have not ended. It gives the user registers, and user space
 * reads the stack from the sleeping thread's memory.
 */
#include "capture/bpf/interrupt_context.h"
#include "capture/bpf/thread_state.h"

/* Per-CPU state. */
struct wait_cpu_state {
	struct wait_budget budget;
	__u64 has_pending_wait;
	struct wait_info pending_wait; /* the current thread's last wait, whose stacks are wanted */
	struct wait_record iterator_record;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct wait_cpu_state);
} cpu_states SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} irq_buffers SEC(".maps");

static __always_inline struct wait_cpu_state *this_cpu_state(void)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(&cpu_states, &key);
}

/* The caller submits the record. */
static __always_inline struct wait_record *begin_record(struct task_struct *task,
							enum sampler_record_kind kind)
{
	__u64 time = bpf_ktime_get_ns();
	struct wait_record *record = ring_reserve(sizeof(*record));

	if (record) {
		describe_task(&record->head, task, kind);
		record->head.time = time;
	}
	return record;
}

/* Returns NULL if the ring is full. The time then goes to the thread's totals. */
static __always_inline struct wait_record *take_pending_wait(struct wait_cpu_state *cpu_state,
							     struct task_struct *task)
{
	struct wait_record *record = begin_record(task, SAMPLER_WAIT);

	cpu_state->has_pending_wait = 0;
	if (record) {
		record->info = cpu_state->pending_wait;
		return record;
	}
	struct thread_state *thread = thread_state_of(task);

	count_loss();
	if (thread) {
		thread->lost.blocked += cpu_state->pending_wait.weight.blocked;
		thread->lost.runnable += cpu_state->pending_wait.weight.runnable;
	}
	return NULL;
}

static __always_inline void take_user_stack(struct task_struct *task, struct sampler_head *head)
{
	struct sampler_account *account = this_account();

	if (account && has_user_stack(task))
		take_user_state(task, head, account);
}

/* A wait's price covers a usual stack. Deeper ones make the CPU record fewer short waits. */
static __always_inline void charge_for_depth(struct wait_cpu_state *cpu_state,
					     const struct sampler_head *head)
{
	if (head->piece_count >= PAGES_WORTH_TIMING)
		wait_budget_spend(&cpu_state->budget, head->time,
				  (bpf_ktime_get_ns() - head->time) * 100 / COPY_PERCENT);
}

static __always_inline int take_stacks(void *context, struct wait_cpu_state *cpu_state)
{
	if (!cpu_state || !cpu_state->has_pending_wait)
		return 0;
	struct task_struct *task = bpf_get_current_task_btf();
	struct wait_record *record = take_pending_wait(cpu_state, task);

	if (record) {
		take_kernel_frames(context, &record->head);
		take_user_stack(task, &record->head);
		charge_for_depth(cpu_state, &record->head);
		submit(record);
	}
	return 0;
}

SEC("tp_btf/irq_work_entry")
int sonde_irq_work(void *context)
{
	return take_stacks(context, this_cpu_state());
}

/* For the current thread, as it exits. */
static __always_inline void report_totals(struct task_struct *task, struct thread_state *thread)
{
	if (thread->has_final_totals)
		return;
	struct wait_record *record = ring_reserve(sizeof(*record));

	if (!record) {
		count_loss();
		return;
	}
	describe_totals(record, task, thread, 0);
	submit(record);
	thread->running = thread->running_reported = 0;
	thread->lost = thread->lost_reported = (struct wait_parts){ 0 };
}

/* Returns whether the thread is in scope. */
static __always_inline int count_running(struct task_struct *task, struct thread_state *thread,
					 __u64 now)
{
	/*
	 * The kernel skips a program now and then. If that hid the end of a wait, the blocked time
	 * is lost, and must not count as running.
	 */
	if (thread->phase == PHASE_BLOCKED || thread->phase == PHASE_RUNNABLE) {
		__u64 blocked = measure_wait(thread, now, 1).blocked;

		count_loss();
		thread->lost.blocked += blocked;
		thread->since += blocked;
	}
	thread->cpu = bpf_get_smp_processor_id();
	int counts = is_in_scope(task, thread->cpu);

	thread->running += counts ? time_between(thread->since, now) : 0;
	thread->ran_from = thread->since;
	thread->since = now;
	return counts;
}

static __always_inline void leave_cpu(struct task_struct *task, struct thread_state *thread,
				      __u64 now, int is_preempted)
{
	unsigned int state = is_preempted ? 0 : task->__state;
	int counts = count_running(task, thread, now);

	thread->state = state_letter(state);
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): inside libbpf's macro */
	thread->in_iowait = state && BPF_CORE_READ_BITFIELD(task, in_iowait);
	if (!counts || state & TASK_DEAD)
		thread->phase = PHASE_OUT_OF_SCOPE;
	else
		thread->phase = thread->state == 'R' ? PHASE_RUNNABLE : PHASE_BLOCKED;
	if (state & TASK_DEAD)
		report_totals(task, thread);
}

/* The end of the recording cuts waits short, and the task iterator may have reported them. */
static __always_inline __u64 threshold_of(const struct thread_state *thread)
{
	return control.end_time ? 0 : thread->threshold;
}

static __always_inline void enter_cpu(void *context, struct wait_cpu_state *cpu_state,
				      struct task_struct *task, struct thread_state *thread,
				      __u64 now)
{
	struct wait_parts length = measure_wait(thread, now, 1);
	struct wait_parts weight = { 0 };

	if (is_waiting(thread, task))
		weight = wait_samplers_weigh(&thread->samplers, length, threshold_of(thread));
	if (thread->phase == PHASE_RUNNING)
		count_loss();
	if (weight.blocked || weight.runnable) {
		describe_wait(&cpu_state->pending_wait, thread, length, weight);
		cpu_state->has_pending_wait = 1;
		wait_budget_spend(&cpu_state->budget, now, control.price);
		if (waits.needs_self_interrupt)
			bpf_perf_event_output(context, &irq_buffers, BPF_F_CURRENT_CPU,
					      &cpu_state->has_pending_wait,
					      sizeof(cpu_state->has_pending_wait));
	}
	thread->threshold = wait_budget_threshold(&cpu_state->budget, now);
	thread->phase = PHASE_RUNNING;
	thread->since = now;
}

SEC("tp_btf/sched_switch")
int sonde_switch(__u64 *arguments)
{
	struct task_struct *previous = (struct task_struct *)arguments[1];
	struct task_struct *next = (struct task_struct *)arguments[2];
	struct thread_state *leaving = previous->pid ? thread_state_of(previous) : NULL;
	struct thread_state *entering =
		waits.needs_self_interrupt && next->pid ? thread_state_of(next) : NULL;

	/* Else the compiler tests the two pointers in one step, which the verifier forbids. */
	if (!leaving) {
		barrier_var(entering);
		if (!entering)
			return 0;
	}
	struct wait_cpu_state *cpu_state = this_cpu_state();
	__u64 now = time_now();

	if (!cpu_state)
		return 0;
	/* The self-interrupt never came, so the pending wait gets no stacks. */
	if (cpu_state->has_pending_wait) {
		struct wait_record *record = take_pending_wait(cpu_state, previous);

		if (record)
			submit(record);
	}
	if (leaving)
		leave_cpu(previous, leaving, now, (__u8)arguments[0]);
	if (entering)
		enter_cpu(arguments, cpu_state, next, entering, now);
	return 0;
}

SEC("tp_btf/sched_exit_tp")
int sonde_resumed(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *thread =
		(__u8)arguments[0] && task->pid ? thread_state_of(task) : NULL;

	if (!thread)
		return 0;
	struct wait_cpu_state *cpu_state = this_cpu_state();

	if (cpu_state)
		enter_cpu(arguments, cpu_state, task, thread, time_now());
	return take_stacks(arguments, cpu_state);
}

static __always_inline void set_waker(struct thread_state *thread, struct task_struct *waker,
				      __u64 now)
{
	thread->woken_at = now;
	thread->waker.is_known = 1;
	thread->waker.irq_context = current_irq_context(waker);
	thread->waker.pid = visible_pid(waker);
	thread->waker.tid = visible_tid(waker);
	thread->waker.name[0] = ((const __u64 *)waker->comm)[0];
	thread->waker.name[1] = ((const __u64 *)waker->comm)[1];
}

/*
 * Whether the thread is in poll, select or epoll. Only its waker's kernel stack then tells what it
 * waited for.
 */
static __always_inline int is_polling(struct task_struct *task)
{
	const struct kernel_registers *registers = (void *)bpf_task_pt_regs(task);
	__u64 number = 0;
	__u16 segment = 0;

	bpf_probe_read_kernel(&number, sizeof(number), &registers->syscall_number);
	bpf_probe_read_kernel(&segment, sizeof(segment), &registers->cs);
	return segment == USER_CODE_SEGMENT_32 ? syscall_polls_32(number) : syscall_polls(number);
}

SEC("tp_btf/sched_waking")
int sonde_waking(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct thread_state *thread = thread_state_of(task);

	if (!thread)
		return 0;
	struct task_struct *waker = bpf_get_current_task_btf();
	__u64 now = time_now();

	set_waker(thread, waker, now);
	if (!wait_sampler_peek(&thread->samplers.blocked, time_between(thread->since, now),
			       threshold_of(thread)) ||
	    thread->waker.irq_context || !is_waiting(thread, task) ||
	    !(waits.takes_waker_stacks || is_polling(task)))
		return 0;
	struct wait_record *record = begin_record(waker, SAMPLER_WAKER);

	if (!record)
		return 0;
	record->info.start = thread->since;
	record->info.tid = thread->tid;
	take_kernel_frames(arguments, &record->head);
	/* Sonde knows the mappings of its targets alone, and must not copy other tasks' stacks. */
	if (waits.takes_waker_stacks && thread_state_of(waker))
		take_user_stack(waker, &record->head);
	submit(record);
	return 0;
}

/* The programs that mark the target were attached first, so at each tracepoint they have run. */
static __always_inline int is_wanted(struct task_struct *task)
{
	return waits.follows_all || is_target(task);
}

SEC("tp_btf/task_newtask")
int sonde_fork(__u64 *arguments)
{
	struct task_struct *child = (struct task_struct *)arguments[0];
	struct wait_cpu_state *cpu_state = this_cpu_state();
	__u64 now = time_now();

	if (!cpu_state || !control.start_time || !is_wanted(child))
		return 0;
	struct thread_state *thread = thread_state_create(
		child,
		is_in_scope(child, (__u32)child->wake_cpu) ? PHASE_RUNNABLE : PHASE_OUT_OF_SCOPE,
		now);

	if (thread) {
		thread->state = 'R';
		thread->threshold = wait_budget_threshold(&cpu_state->budget, now);
	}
	return 0;
}

SEC("tp_btf/sched_process_exec")
int sonde_exec(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct thread_state *thread = thread_state_of(task);

	/* Any thread that calls exec takes over the thread group leader's id. */
	if (thread)
		thread->tid = thread->pid;
	else if (control.start_time && is_wanted(task))
		thread_state_create(task, PHASE_RUNNING, time_now());
	return 0;
}

/* A thread's last switch may come after Sonde has learned of the exit, and stopped. */
SEC("tp_btf/sched_process_exit")
int sonde_exit(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct thread_state *thread = thread_state_of(task);

	if (thread) {
		count_running(task, thread, time_now());
		thread->phase = PHASE_RUNNING;
		report_totals(task, thread);
	}
	return 0;
}

static __always_inline void write_open_wait(struct seq_file *out, struct wait_record *record,
					    struct task_struct *task, struct thread_state *thread)
{
	struct sampler_head *head = &record->head;
	__u64 now = time_now();
	__u64 since = thread->since;
	struct wait_parts length = measure_wait(thread, now, !task->__state);
	int is_long = time_between(since, now) >= LONG_WAIT;

	if (control.mode == ITERATE_LONG && (thread->reported == since || !is_long))
		return;
	describe_wait(&record->info, thread, length, length);
	describe_task(head, task, SAMPLER_WAIT);
	head->time = now;
	count_kernel_frames(head, bpf_get_task_stack(task, head->kernel_frames,
						     sizeof(head->kernel_frames), 0));
	head->has_user_state = has_user_stack(task);
	bpf_probe_read_kernel(&head->registers, sizeof(head->registers),
			      (void *)bpf_task_pt_regs(task));
	/*
	 * The thread may have moved on meanwhile. And if `out` is full, the iterator visits it
	 * again.
	 */
	if (*(volatile __u64 *)&thread->since == since && is_waiting(thread, task) &&
	    !bpf_seq_write(out, record, sizeof(*record)) && is_long)
		thread->reported = since;
}

/* The thread may be switching on another CPU, so its sums are left alone. */
static __always_inline void write_totals(struct seq_file *out, struct wait_record *record,
					 struct task_struct *task, struct thread_state *thread,
					 int runs)
{
	describe_totals(record, task, thread,
			runs && is_in_scope(task, (__u32)task->wake_cpu)
				? time_between(thread->since, time_now())
				: 0);
	if (bpf_seq_write(out, record, sizeof(*record)))
		return;
	thread->has_final_totals = control.mode == ITERATE_END;
	thread->running_reported += record->info.running;
	thread->lost_reported.blocked += record->info.weight.blocked;
	thread->lost_reported.runnable += record->info.weight.runnable;
}

SEC("iter/task")
int sonde_wait_iter(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct wait_cpu_state *cpu_state = this_cpu_state();

	if (!task || !cpu_state || task->exit_state)
		return 0;
	if (control.mode == ITERATE_BEGIN) {
		if (is_wanted(task))
			thread_state_create(task, PHASE_UNKNOWN, control.start_time);
		return 0;
	}
	struct thread_state *thread = thread_state_of(task);

	/* The task has joined the target other than at a fork or an exec. */
	if (!thread && is_wanted(task))
		thread_state_create(task, PHASE_UNKNOWN, time_now());
	if (!thread)
		return 0;
	int runs = thread->phase == PHASE_RUNNING ||
		   (thread->phase == PHASE_UNKNOWN && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu));

	if (control.mode != ITERATE_TOTALS && !runs && is_waiting(thread, task))
		write_open_wait(context->meta->seq, &cpu_state->iterator_record, task, thread);
	if (control.mode == ITERATE_END || control.mode == ITERATE_TOTALS)
		write_totals(context->meta->seq, &cpu_state->iterator_record, task, thread, runs);
	return 0;
}
