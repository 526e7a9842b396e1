#include "dtrace/generate/emit.h"

#define LARGEST_INLINE_COPY 64
#define SCRATCH_LIMIT (64 * MIB)

struct d_place d_temporary(struct d_emitter *emitter, uint64_t size)
{
	struct d_place place = { D_SCRATCH, (int32_t)emitter->scratch_used, (uint32_t)size };

	if (emitter->scratch_used + size > SCRATCH_LIMIT)
		d_fail(emitter->script, emitter->clause ? emitter->clause->body->at : NULL,
		       "this needs more than 64 MiB to work in; lower strsize, or copy smaller "
		       "objects");
	emitter->scratch_used += d_whole_words(size);
	emitter->scratch_size = MAX(emitter->scratch_size, emitter->scratch_used);
	return place;
}

struct d_place d_save(struct d_emitter *emitter, int source)
{
	struct d_place place = d_temporary(emitter, sizeof(uint64_t));

	d_store(emitter, place, source);
	return place;
}

void d_emit(struct d_emitter *emitter, struct bpf_insn instruction)
{
	d_push(emitter->script, &emitter->program->code, instruction);
}

static void emit(struct d_emitter *emitter, int code, int target, int source, int offset,
		 int32_t operand)
{
	d_emit(emitter, (struct bpf_insn){ (uint8_t)code, (uint8_t)target & 0xfU,
					   (uint8_t)source & 0xfU, (int16_t)offset, operand });
}

static void load_wide(struct d_emitter *emitter, int target, int kind, uint64_t value)
{
	emit(emitter, BPF_LD | BPF_DW, target, kind, 0, (int32_t)value);
	emit(emitter, 0, 0, 0, 0, (int32_t)(value >> 32));
}

void d_set(struct d_emitter *emitter, int target, uint64_t value)
{
	if ((int64_t)value == (int32_t)value)
		d_alu(emitter, BPF_MOV, target, (int32_t)value);
	else
		load_wide(emitter, target, 0, value);
}

void d_set_pseudo(struct d_emitter *emitter, int target, int kind, uint32_t index)
{
	load_wide(emitter, target, kind, index);
}

void d_move(struct d_emitter *emitter, int target, int source)
{
	d_alu_registers(emitter, BPF_MOV, target, source);
}

void d_alu(struct d_emitter *emitter, int operation, int target, int32_t operand)
{
	emit(emitter, BPF_ALU64 | operation, target, 0, 0, operand);
}

void d_alu_registers(struct d_emitter *emitter, int operation, int target, int source)
{
	emit(emitter, BPF_ALU64 | operation | BPF_X, target, source, 0, 0);
}

void d_set_address(struct d_emitter *emitter, int target, struct d_place place)
{
	if (target != place.base)
		d_move(emitter, target, place.base);
	if (place.offset)
		d_alu(emitter, BPF_ADD, target, place.offset);
}

void d_emit_narrowing(struct d_emitter *emitter, const struct d_type *type)
{
	int32_t unused = 64 - 8 * (int32_t)type->size;

	if (type->is_boolean) {
		d_label is_false = d_new_label(emitter);

		d_jump_if(emitter, BPF_JEQ, R0, 0, is_false);
		d_set(emitter, R0, 1);
		d_put_label(emitter, is_false);
	} else if (unused) {
		d_alu(emitter, BPF_LSH, R0, unused);
		d_alu(emitter, type->is_signed ? BPF_ARSH : BPF_RSH, R0, unused);
	}
}

/* An instruction has 16 bits for an offset. */
static struct d_place within_reach(struct d_emitter *emitter, struct d_place place)
{
	if (place.offset <= INT16_MAX)
		return place;
	d_set_address(emitter, R5, place);
	return (struct d_place){ R5, 0, place.size };
}

static int size_code(struct d_place place)
{
	static const int codes[] = { BPF_B, BPF_H, BPF_W, BPF_DW };

	return codes[__builtin_ctz(place.size)];
}

void d_load(struct d_emitter *emitter, int target, struct d_place place)
{
	place = within_reach(emitter, place);
	emit(emitter, BPF_LDX | BPF_MEM | size_code(place), target, place.base, place.offset, 0);
}

void d_store(struct d_emitter *emitter, struct d_place place, int source)
{
	place = within_reach(emitter, place);
	emit(emitter, BPF_STX | BPF_MEM | size_code(place), place.base, source, place.offset, 0);
}

void d_store_constant(struct d_emitter *emitter, struct d_place place, int32_t value)
{
	place = within_reach(emitter, place);
	emit(emitter, BPF_ST | BPF_MEM | size_code(place), place.base, 0, place.offset, value);
}

void d_add_atomically(struct d_emitter *emitter, struct d_place place, int source, bool fetches)
{
	place = within_reach(emitter, place);
	emit(emitter, BPF_STX | BPF_ATOMIC | size_code(place), place.base, source, place.offset,
	     fetches ? BPF_FETCH : BPF_ADD);
}

static uint32_t chunk_size(uint32_t left)
{
	return left >= sizeof(uint64_t) ? sizeof(uint64_t) : 1U << (31 - __builtin_clz(left));
}

void d_zero(struct d_emitter *emitter, struct d_place place)
{
	if (place.size > 2 * LARGEST_INLINE_COPY) {
		/* A read of address 0 fails at once, and the helper then zeroes the target. */
		d_set_address(emitter, R1, place);
		d_set(emitter, R2, place.size);
		d_set(emitter, R3, 0);
		d_call_helper(emitter, BPF_FUNC_probe_read_kernel);
		return;
	}
	for (uint32_t done = 0; done < place.size; done += chunk_size(place.size - done))
		d_store_constant(emitter, d_part(place, done, chunk_size(place.size - done)), 0);
}

void d_copy(struct d_emitter *emitter, struct d_place to, struct d_place from)
{
	uint32_t size = MIN(to.size, from.size);

	if (size > LARGEST_INLINE_COPY) {
		d_set_address(emitter, R1, to);
		d_set(emitter, R2, size);
		d_set_address(emitter, R3, from);
		d_call_helper(emitter, BPF_FUNC_probe_read_kernel);
	}
	for (uint32_t done = 0; size <= LARGEST_INLINE_COPY && done < size;
	     done += chunk_size(size - done)) {
		d_load(emitter, R1, d_part(from, done, chunk_size(size - done)));
		d_store(emitter, d_part(to, done, chunk_size(size - done)), R1);
	}
	d_zero(emitter, d_part(to, size, to.size - size));
}

static uint32_t position(const struct d_emitter *emitter)
{
	return (uint32_t)emitter->program->code.count;
}

d_label d_new_label(struct d_emitter *emitter)
{
	d_push(emitter->script, &emitter->labels, 0);
	return (d_label)emitter->labels.count - 1;
}

void d_put_label(struct d_emitter *emitter, d_label label)
{
	emitter->labels.items[label] = position(emitter);
}

static void jump(struct d_emitter *emitter, int code, int left, int source, int32_t operand,
		 d_label label)
{
	d_push(emitter->script, &emitter->jumps, { position(emitter), label });
	emit(emitter, BPF_JMP | code, left, source, 0, operand);
}

void d_jump(struct d_emitter *emitter, d_label label)
{
	jump(emitter, BPF_JA, 0, 0, 0, label);
}

void d_jump_if(struct d_emitter *emitter, int condition, int left, int32_t right, d_label label)
{
	jump(emitter, condition, left, 0, right, label);
}

void d_jump_if_registers(struct d_emitter *emitter, int condition, int left, int right,
			 d_label label)
{
	jump(emitter, condition | BPF_X, left, right, 0, label);
}

void d_resolve_jumps(struct d_emitter *emitter, const char *at)
{
	vector_each(pending, &emitter->jumps) {
		uint32_t distance = emitter->labels.items[pending->to] - pending->from - 1;

		/* The verifier needs room to expand some instructions in between. */
		if (distance > INT16_MAX * 3 / 4)
			d_fail(emitter->script, at,
			       "this clause is too long for BPF; split it into several");
		emitter->program->code.items[pending->from].off = (int16_t)distance;
	}
	emitter->jumps.count = 0;
}

void d_return(struct d_emitter *emitter)
{
	d_set(emitter, R0, 0);
	emit(emitter, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

void d_leave_unless(struct d_emitter *emitter, int condition, int left, int32_t right)
{
	d_label stays = d_new_label(emitter);

	d_jump_if(emitter, condition, left, right, stays);
	d_return(emitter);
	d_put_label(emitter, stays);
}

void d_call_helper(struct d_emitter *emitter, enum bpf_func_id helper)
{
	emit(emitter, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)helper);
}

void d_call_function(struct d_emitter *emitter, const char *name)
{
	d_move(emitter, R1, D_SCRATCH_OFFSET);
	d_push(emitter->script, &emitter->references, { position(emitter), name });
	emit(emitter, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, 0);
}

void d_emit_saved_registers(struct d_emitter *emitter)
{
	d_call_helper(emitter, BPF_FUNC_get_current_task_btf);
	d_move(emitter, R1, R0);
	d_call_helper(emitter, BPF_FUNC_task_pt_regs);
}

void d_look_up_entry(struct d_emitter *emitter, uint32_t map, struct d_place key)
{
	d_set_pseudo(emitter, R1, BPF_PSEUDO_MAP_FD, map);
	d_set_address(emitter, R2, key);
	d_call_helper(emitter, BPF_FUNC_map_lookup_elem);
}

void d_update_entry(struct d_emitter *emitter, uint32_t map, struct d_place key,
		    struct d_place value, int flags)
{
	d_set_pseudo(emitter, R1, BPF_PSEUDO_MAP_FD, map);
	d_set_address(emitter, R2, key);
	d_set_address(emitter, R3, value);
	d_set(emitter, R4, (uint64_t)flags);
	d_call_helper(emitter, BPF_FUNC_map_update_elem);
}

void d_count_drop(struct d_emitter *emitter, enum d_drop drop)
{
	d_set(emitter, R1, 1);
	d_add_atomically(emitter, d_word(D_SHARED(drops), drop * sizeof(uint64_t)), R1, false);
}

void d_fault_unless(struct d_emitter *emitter, int condition, int left, int32_t right,
		    struct d_fault_site site, struct d_place culprit)
{
	d_label holds = d_new_label(emitter);
	union d_fault_code code = { .parts = { .site = (uint32_t)emitter->script->fault_sites.count,
					       .action = (uint16_t)emitter->action_number,
					       .fault = (uint16_t)site.fault } };

	site.clause = emitter->clause->index;
	site.action = emitter->action_number;
	d_push(emitter->script, &emitter->script->fault_sites, site);
	d_jump_if(emitter, condition, left, right, holds);
	if (culprit.size)
		d_load(emitter, R2, culprit);
	else
		d_set(emitter, R2, 0);
	d_set(emitter, R1, code.whole);
	d_jump(emitter, emitter->on_fault);
	d_put_label(emitter, holds);
	emitter->may_fault = true;
}
