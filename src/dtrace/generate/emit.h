/*
 * The BPF assembler: appends instructions, and resolves labels. Any function here may clobber R5,
 * and those that say so R0 to R4.
 */
#pragma once

#include "dtrace/script.h"

enum {
	R0,
	R1,
	R2,
	R3,
	R4,
	R5,
	/* R6 to R10, which keep their values all through a firing: */
	D_CONTEXT,
	D_SCRATCH_OFFSET, /* of the scratch area, from the start of the script's memory */
	D_MEMORY,
	D_SCRATCH,
	D_FRAME,
};

#define D_FIELD_PLACE(base, type, field)                                                           \
	((struct d_place){ base, offsetof(type, field), sizeof(((type *)0)->field) })
#define D_SHARED(field) D_FIELD_PLACE(D_MEMORY, struct d_shared, field)
#define D_FIRING(field) D_FIELD_PLACE(D_SCRATCH, struct d_firing, field)
#define D_CONTEXT_FIELD(type, field) D_FIELD_PLACE(D_CONTEXT, type, field)

/*
 * A source register for a 64-bit load: its value is to be the mask that keeps an offset inside the
 * script's memory.
 */
#define D_PSEUDO_MASK 15

typedef uint32_t d_label;

struct d_jump {
	uint32_t from;
	d_label to;
};

struct d_reference {
	uint32_t from;
	const char *function;
};

struct d_emitter {
	struct d_script *script;
	struct d_layout *layout;
	struct d_program *program;
	VECTOR(uint32_t) labels; /* each label's instruction index */
	VECTOR(struct d_jump) jumps;
	VECTOR(struct d_reference) references;
	uint32_t scratch_used;
	uint32_t scratch_size;
	/* Of the current clause: */
	const struct d_clause *clause;
	struct d_place record;
	uint32_t action_number;
	d_label on_fault;
	bool may_fault;
	/* Whether the statement assigns midway, so that what is read must be copied. */
	bool may_change_variables;
};

static inline struct d_place d_part(struct d_place whole, uint64_t offset, uint64_t size)
{
	return (struct d_place){ whole.base, whole.offset + (int32_t)offset, (uint32_t)size };
}

static inline struct d_place d_word(struct d_place whole, uint64_t offset)
{
	return d_part(whole, offset, sizeof(uint64_t));
}

static inline struct d_place d_argument_place(unsigned index)
{
	return d_word(D_FIRING(arguments), index * sizeof(uint64_t));
}

/* Scratch space that lasts until the end of the statement. */
struct d_place d_temporary(struct d_emitter *emitter, uint64_t size);
/* A new temporary that holds the register. */
struct d_place d_save(struct d_emitter *emitter, int source);

void d_emit(struct d_emitter *emitter, struct bpf_insn instruction);
void d_set(struct d_emitter *emitter, int target, uint64_t value);
/*
 * A 64-bit load. `kind` is BPF_PSEUDO_MAP_FD or BPF_PSEUDO_MAP_VALUE with a map's index, or
 * D_PSEUDO_MASK.
 */
void d_set_pseudo(struct d_emitter *emitter, int target, int kind, uint32_t index);
void d_move(struct d_emitter *emitter, int target, int source);
void d_alu(struct d_emitter *emitter, int operation, int target, int32_t operand);
void d_alu_registers(struct d_emitter *emitter, int operation, int target, int source);
void d_set_address(struct d_emitter *emitter, int target, struct d_place place);

/* Truncates R0 to the type's size, and sign- or zero-extends it. */
void d_emit_narrowing(struct d_emitter *emitter, const struct d_type *type);

/* The place has 1, 2, 4 or 8 bytes. A load zero-extends. */
void d_load(struct d_emitter *emitter, int target, struct d_place place);
void d_store(struct d_emitter *emitter, struct d_place place, int source);
void d_store_constant(struct d_emitter *emitter, struct d_place place, int32_t value);
/* With `fetches`, the register gets what the place held. */
void d_add_atomically(struct d_emitter *emitter, struct d_place place, int source, bool fetches);
/*
 * These two clobber R0 to R4. A larger target is padded with zeroes, and must not be based on R0.
 */
void d_copy(struct d_emitter *emitter, struct d_place to, struct d_place from);
void d_zero(struct d_emitter *emitter, struct d_place place);

d_label d_new_label(struct d_emitter *emitter);
void d_put_label(struct d_emitter *emitter, d_label label);
void d_jump(struct d_emitter *emitter, d_label label);
void d_jump_if(struct d_emitter *emitter, int condition, int left, int32_t right, d_label label);
void d_jump_if_registers(struct d_emitter *emitter, int condition, int left, int right,
			 d_label label);
/* Call it once every label that has been jumped to is put. */
void d_resolve_jumps(struct d_emitter *emitter, const char *at);
void d_return(struct d_emitter *emitter);
void d_leave_unless(struct d_emitter *emitter, int condition, int left, int32_t right);

/* These clobber R0 to R4. */
void d_call_helper(struct d_emitter *emitter, enum bpf_func_id helper);
/* Calls a function of the BPF library or of this program, with the scratch area's offset in R1. */
void d_call_function(struct d_emitter *emitter, const char *name);
/* Leaves in R0 a pointer to the thread's user pt_regs, which may be read directly. */
void d_emit_saved_registers(struct d_emitter *emitter);
/* bpf_map_lookup_elem(): leaves a pointer to the value in R0, or 0. */
void d_look_up_entry(struct d_emitter *emitter, uint32_t map, struct d_place key);
/* bpf_map_update_elem(): leaves 0 in R0 if it worked. */
void d_update_entry(struct d_emitter *emitter, uint32_t map, struct d_place key,
		    struct d_place value, int flags);
void d_count_drop(struct d_emitter *emitter, enum d_drop drop);

/* Unless the condition holds, ends the clause with a fault. `culprit` is the word to report. */
void d_fault_unless(struct d_emitter *emitter, int condition, int left, int32_t right,
		    struct d_fault_site site, struct d_place culprit);
