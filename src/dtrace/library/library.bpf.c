/*
 * The BPF library: the subroutines that generated code calls. A program is linked only with those
 * that it uses. This file has the aggregating functions, vtimestamp, progenyof() and pr_psargs.
 */
#include "dtrace/library/operands.h"
#include "dtrace/library/paths.h"
#include "dtrace/library/scratch.h"
#include "dtrace/library/strings.h"
#include "dtrace/library/tail_calls.h"

#define ANCESTOR_LIMIT 256
#define ARGUMENTS_SIZE 80

extern char d_thread_clocks[];

/* Each quantize function returns the label of a value's bucket. This one's is a power of two. */
long d_quantize(__u64 scratch)
{
	__s64 value = (__s64)((volatile struct d_call *)at(scratch))->arguments[0];
	__u64 bits = value < 0 ? -(__u64)value : (__u64)value;

	for (int shift = 1; shift < 64; shift *= 2)
		bits |= bits >> shift;
	bits = bits >> 63 ? 1ULL << 62 : bits - (bits >> 1);
	return (long)(value < 0 ? -bits : bits);
}

struct linear {
	__s64 value;
	__s64 base;
	__s64 limit;
	__u64 step;
};

long d_lquantize(__u64 scratch)
{
	volatile struct linear *call = at(scratch);

	if (call->value < call->base)
		return call->base - 1;
	if (call->value >= call->limit)
		return call->limit;
	return call->value - (__s64)((__u64)(call->value - call->base) % call->step);
}

struct log_linear {
	__s64 value;
	__u64 floor;
	__u64 limit;
	__u64 factor;
	__u64 steps;
	__u64 size; /* the value's magnitude */
};

STEP(raise_floor, struct log_linear)
{
	if (call->size < call->floor * call->factor)
		return DONE;
	call->floor *= call->factor;
	return GO_ON;
}

long d_llquantize(__u64 scratch)
{
	volatile struct log_linear *call = at(scratch);
	__u64 label = call->limit;

	call->size = call->value < 0 ? -(__u64)call->value : (__u64)call->value;
	if (call->size < call->floor)
		return 0;
	if (call->size < call->limit) {
		repeat(raise_floor, scratch);
		__u64 step = call->floor * call->factor / call->steps;

		label = step ? call->size - call->size % step : call->size;
		label = label < call->floor ? call->floor : label;
	}
	return (long)(call->value < 0 ? -label : label);
}

/* The upper 64 bits of the argument's square, for stddev(). */
long d_square_high(__u64 scratch)
{
	__s64 value = (__s64)((volatile struct d_call *)at(scratch))->arguments[0];
	__u64 size = value < 0 ? -(__u64)value : (__u64)value;
	__u64 high = size >> 32;
	__u64 low = (__u32)size;

	return (long)(high * high + ((high * low + (low * low >> 33)) >> 31));
}

static __always_inline volatile __u64 *switch_time(void)
{
	return at(((volatile struct d_shared *)d_memory)->switch_times +
		  bpf_get_smp_processor_id() * sizeof(__u64));
}

static __always_inline __u64 time_on_cpu(const struct d_thread_clock *clock, __u64 now)
{
	__u64 switched = *switch_time();
	__u64 since = switched > clock->since ? switched : clock->since;

	return clock->total + (now > since ? now - since : 0);
}

/* Runs at each context switch, in the thread that leaves. */
long d_note_switch(__u64 scratch)
{
	__u64 task = bpf_get_current_task();
	struct d_thread_clock *clock = bpf_map_lookup_elem(d_thread_clocks, &task);
	__u64 now = bpf_ktime_get_ns();

	(void)scratch;
	if (clock)
		clock->total = time_on_cpu(clock, now);
	*switch_time() = now;
	return 0;
}

long d_vtimestamp(__u64 scratch)
{
	__u64 task = bpf_get_current_task();
	const struct d_thread_clock *clock = bpf_map_lookup_elem(d_thread_clocks, &task);
	/* Never 0, which would free a dynamic variable that is set to it. */
	struct d_thread_clock fresh = { 1, ((volatile struct d_call *)at(scratch))->arguments[0] };

	if (clock)
		return (long)time_on_cpu(clock, fresh.since);
	bpf_map_update_elem(d_thread_clocks, &task, &fresh, BPF_NOEXIST);
	return (long)fresh.total;
}

struct ancestry {
	__u64 task;
	__u64 pid;
	__u64 namespace;
	/* Offsets in the kernel's structures: */
	__u64 leader;
	__u64 parent;
	__u64 ids;
	__u64 number; /* these two within struct pid */
	__u64 number_namespace;
	__u64 is_found;
};

STEP(ask_ancestor, struct ancestry)
{
	__u64 ids = kernel_word(kernel_word(call->task + call->leader) + call->ids);
	__u64 parent = kernel_word(call->task + call->parent);

	call->is_found = (__u32)kernel_word(ids + call->number) == call->pid &&
			 kernel_word(ids + call->number_namespace) == call->namespace;
	if (call->is_found || parent == call->task)
		return DONE;
	call->task = parent;
	return GO_ON;
}

long d_descends(__u64 scratch)
{
	bpf_loop(ANCESTOR_LIMIT, ask_ancestor, &scratch, 0);
	return (long)((volatile struct ancestry *)at(scratch))->is_found;
}

struct psargs_call {
	__u64 result;
	__u64 address;
	__u64 size;
};

STEP(join_byte, struct psargs_call)
{
	if (!call->size--)
		return DONE;
	if (!byte_at(call->result + call->size))
		set_byte(call->result + call->size, ' ');
	return GO_ON;
}

/* The start of the current process's command line, or "" if it is not in memory. */
long d_join_arguments(__u64 scratch)
{
	volatile struct psargs_call *call = at(scratch);
	__u64 size = call->size < string_size() ? call->size : string_size();

	barrier_var(size);
	if (size >= ARGUMENTS_SIZE)
		size = ARGUMENTS_SIZE - 1;
	call->size = size;
	if (!bpf_probe_read_user(at(call->result), (__u32)size, (const void *)call->address))
		repeat(join_byte, scratch);
	return 0;
}
