/*
 * The BPF side of return probes across tail calls: each frame's pending returns.
 * providers/tail_calls.c has the method.
 *
 * Only the thread that runs in a frame touches that frame's record, so records need no lock.
 */
#pragma once

#include "arch/x86_64/kernel_layout.h"
#include "dtrace/library/operands.h"

extern char d_frames[];

struct step_call {
	__u64 step;	 /* its offset in the script's memory */
	__u64 registers; /* the address of the pt_regs */
};

static __always_inline __u64 user_word(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

static __always_inline int is_taken(const struct d_tail_call_step *step, __u64 address,
				    const struct kernel_registers *registers)
{
	__u64 target;

	if (step->stays_if >> kernel_registers_conditions(registers) & 1)
		return 0;
	if (step->target.kind == OPERAND_CONSTANT || !fetch(&step->target, address, &target))
		return 1;
	target -= registers->ip;
	return target - step->parts[0].start >= step->parts[0].size &&
	       target - step->parts[1].start >= step->parts[1].size;
}

/* On a stack that can move, a frame is known by its coroutine and its distance from the top. */
static __always_inline __u64 identify(__u64 frame, const struct d_tail_call_step *step,
				      __u64 registers)
{
	__u64 coroutine = 0;

	if (!step->stacks.can_move)
		return frame;
	bpf_probe_read_kernel(&coroutine, sizeof(coroutine),
			      (const void *)(registers + step->stacks.bounds_register));
	__u64 bottom = user_word(coroutine);
	__u64 top = user_word(coroutine + sizeof(bottom));

	return bottom <= frame && frame < top ? ~((coroutine << 24) + (top - frame)) : frame;
}

/* NULL unless the record is of the call that now has the frame. */
static __always_inline struct d_frame *current_record(const struct d_frame_key *key,
						      const struct d_tail_call_step *step,
						      __u64 return_address)
{
	struct d_frame *record = bpf_map_lookup_elem(d_frames, key);

	if (!record || record->is_watched)
		return record && record->return_address == return_address ? record : NULL;
	if (record->return_address == return_address && (record->jumped_from || !step->is_arrival))
		return record;
	bpf_map_delete_elem(d_frames, key);
	return NULL;
}

static __always_inline void depart(const struct d_frame_key *key, struct d_frame *record,
				   __u64 return_address, __u64 address)
{
	struct d_frame fresh = { return_address, .jumped_from = address };

	if (record &&
	    (record->is_watched || (record->is_passing && record->jumped_from == address))) {
		record->is_passing = 0;
		return;
	}
	if (record && record->jumped_from && record->count)
		count_drop(D_DROP_TAIL_CALL);
	bpf_map_update_elem(d_frames, key, &fresh, BPF_ANY);
}

/* Returns whether there was room. */
static __always_inline int push_pending_return(struct d_frame_key key, struct d_frame *record,
					       __u64 probe)
{
	struct d_frame outer = { .probe = record->probe };

	key.depth = record->count;
	if (key.depth && bpf_map_update_elem(d_frames, &key, &outer, BPF_ANY))
		return 0;
	record->probe = (__u32)probe;
	record->count++;
	return 1;
}

/* Returns how many firings are to come. */
static __always_inline long pop_pending_returns(struct d_firing *firing,
						const struct d_frame_key *key,
						struct d_frame *record, int keeps_record)
{
	__u32 count = record->count;

	firing->pending = *key;
	firing->pending.depth = count;
	firing->probe = record->probe;
	record->count = 0;
	if (!keeps_record)
		bpf_map_delete_elem(d_frames, key);
	return count;
}

static __always_inline long fire_early(struct d_firing *firing, long count)
{
	firing->lacks_result = 1;
	__sync_fetch_and_add(&((struct d_shared *)d_memory)->drops[D_DROP_RESULT], count);
	return count;
}

/* For the roles that do nothing unless the frame has a record. */
static __always_inline long continue_record(struct d_firing *firing,
					    const struct d_tail_call_step *step,
					    const struct d_frame_key *key, struct d_frame *record,
					    __u64 address)
{
	switch (step->role) {
	case D_ROLE_RESUME:
		firing->frame_shift = sizeof(address);
		return record->return_address == address
			       ? pop_pending_returns(firing, key, record, 0)
			       : 0;
	case D_ROLE_ARRIVE:
		record->jumped_from = 0;
		return 0;
	case D_ROLE_PASS:
		record->jumped_from = address;
		record->is_passing = 1;
		return 0;
	case D_ROLE_LOSE:
		return record->is_watched
			       ? 0
			       : fire_early(firing, pop_pending_returns(firing, key, record, 0));
	default:
		return pop_pending_returns(firing, key, record, record->is_watched);
	}
}

/* Does what the uprobe's role asks, and returns how many probes fire here. */
long d_take_step(__u64 scratch)
{
	struct d_firing *firing = at(scratch);
	volatile struct step_call *call = at(scratch);
	const struct d_tail_call_step *step = at(call->step);
	struct kernel_registers registers;
	__u8 role = step->role;

	firing->pending.depth = 0;
	firing->lacks_result = firing->frame_shift = firing->return_address = 0;
	if (role == D_ROLE_PLAIN)
		return 1;
	bpf_probe_read_kernel(&registers, sizeof(registers), (const void *)call->registers);
	if (!is_taken(step, call->registers, &registers))
		return 0;
	int is_in_caller = role == D_ROLE_CALL || role == D_ROLE_RESUME;
	__u64 frame = registers.sp - (is_in_caller ? sizeof(frame) : 0);
	struct d_frame_key key = { identify(frame, step, call->registers),
				   .process = (__u32)(bpf_get_current_pid_tgid() >> 32) };

	if (role == D_ROLE_CALL) {
		struct d_frame watched = { registers.ip + step->call_size, .is_watched = 1 };

		bpf_map_update_elem(d_frames, &key, &watched, BPF_ANY);
		return 0;
	}
	__u64 return_address = user_word(frame);
	struct d_frame *record = current_record(&key, step, return_address);

	if (role == D_ROLE_ENTRY) {
		firing->return_address = record && record->count ? D_PENDING_RETURN : 0;
		return 1;
	}
	if (role == D_ROLE_DEPART) {
		depart(&key, record, return_address, registers.ip);
		return 0;
	}
	if (role != D_ROLE_TAIL_CALL)
		return record ? continue_record(firing, step, &key, record, registers.ip) : 0;
	if (record && (record->is_watched || step->is_followed) &&
	    push_pending_return(key, record, firing->probe))
		return 0;
	return fire_early(firing, 1);
}

/* After each firing, moves to the next outer pending return. */
long d_next_return(__u64 scratch)
{
	struct d_firing *firing = at(scratch);

	if (firing->pending.depth <= 1)
		return 0;
	firing->pending.depth--;
	struct d_frame_key key = firing->pending;
	const struct d_frame *outer = bpf_map_lookup_elem(d_frames, &key);

	if (outer)
		firing->probe = outer->probe;
	bpf_map_delete_elem(d_frames, &key);
	return 0;
}
