/* The code generator's internal interface. Whatever emits an expression may clobber R0 to R5. */
#pragma once

#include "dtrace/generate/emit.h"
#include "dtrace/providers/provider.h"
#include "dtrace/types.h"

/* For a fault that has no value to report. */
#define D_NO_PLACE ((struct d_place){ 0 })
#define D_SCRATCH_ALIGNMENT 64
#define D_FAULT_FUNCTION "d_fault"

struct d_layout {
	/* In the script's memory: */
	struct d_place globals;
	struct d_place zeroes; /* enough for an aggregation's entry */
	struct d_place null_string;
	struct d_place chips;
	VECTOR(struct d_place) literals; /* by string id; each is empty until first used */
	/* In each scratch area: */
	struct d_place locals; /* this-> variables, and then strtok()'s state */
	struct d_place token_state;
	struct d_place copies;
	uint32_t temporaries;
	uint32_t cpu_count;
	/* The BTF id and offset of the kernel's preempt_count, which tells interrupts: */
	uint32_t preemption_count;
	uint32_t preemption_offset;
	bool has_sought_preemption_count;
};

/*
 * What is patched into a program once all programs are generated, and their scratch areas placed.
 */
struct d_fixup {
	struct d_program *program;
	/* The indices of the instructions to patch: */
	uint32_t stride_at;
	uint32_t base_at;
	uint32_t size_at; /* 0 unless the program claims one of several areas */
	uint32_t scratch_size;
};

/* plan.c */
/* Returns ERROR's program apart, since its clauses go into each program that can fault. */
struct d_program *d_plan_programs(struct d_script *script);
struct d_program *d_program_for(struct d_script *script, const struct d_provider *provider,
				uint64_t hook);

/* prologue.c */
void d_emit_prologue(struct d_emitter *emitter, struct d_fixup *fixup);
/* Sets the arguments, and clears the this-> variables. */
void d_emit_firing_start(struct d_emitter *emitter);
/* Sets the scratch registers, from a register that holds the scratch area's offset. */
void d_emit_scratch_from(struct d_emitter *emitter, int offset);

/* layout.c */
/* Gives each variable, key and record its offsets, and the script its maps. */
void d_lay_out(struct d_script *script, struct d_layout *layout);
/* Allocates `room` bytes of the script's memory, which start as `bytes` and then zeroes. */
struct d_place d_add_data(struct d_script *script, uint64_t room, struct span bytes);
/* Returns the table's offset in the script's memory. */
int32_t d_add_probe_table(struct d_script *script, struct d_program *program);

/* values.c */
/* Evaluates the node into R0. */
void d_emit_scalar(struct d_emitter *emitter, const struct d_node *node);
/* Jumps if the node's truth value equals `when`. */
void d_emit_branch(struct d_emitter *emitter, const struct d_node *node, bool when, d_label label);

/* objects.c */
/*
 * Evaluates any node into a place: a word for an integer, `room` bytes for a string. The place may
 * be a variable's own.
 */
struct d_place d_emit_object(struct d_emitter *emitter, const struct d_node *node);
/* The same, but a null string is a fault. */
struct d_place d_emit_non_null(struct d_emitter *emitter, const struct d_node *node);
void d_emit_into(struct d_emitter *emitter, struct d_place place, const struct d_node *node);
void d_emit_effect(struct d_emitter *emitter, const struct d_node *node);
/* Evaluates a D_LET's left side into its binding. */
void d_emit_binding(struct d_emitter *emitter, const struct d_node *node);
/* Cuts a string to strsize. */
struct d_place d_clip(struct d_emitter *emitter, struct d_place string);
/* Reads a string with `helper`, from the address in the word `address`. R2 must hold the size. */
void d_read_string(struct d_emitter *emitter, const struct d_node *node, struct d_place string,
		   struct d_place address, enum bpf_func_id helper);

/* storage.c */
/*
 * Reads a variable, a member, an element or a dereference into a place. An integer is not extended.
 */
struct d_place d_emit_fetch(struct d_emitter *emitter, const struct d_node *node);
/* The same, but extends the integer into R0. */
void d_emit_load(struct d_emitter *emitter, const struct d_node *node);
void d_emit_address(struct d_emitter *emitter, const struct d_node *node);
/* Whether the expression contains an assignment. `node` may be NULL. */
bool d_assigns(const struct d_node *node);
struct d_place d_emit_assignment(struct d_emitter *emitter, const struct d_node *node);
/* Leaves a place's address in R0, as a number. */
void d_emit_place_address(struct d_emitter *emitter, struct d_place place);
/*
 * Leaves R0 pointing at a map entry, which is inserted as `zeroes` if it is new. If `zeroes` is a
 * temporary, it is cleared first.
 */
void d_emit_lookup_or_insert(struct d_emitter *emitter, uint32_t map, struct d_place key,
			     struct d_place zeroes, enum d_drop drop, d_label dropped);
/* Builds a map key, all but the struct d_key at its start. */
struct d_place d_emit_key(struct d_emitter *emitter, const struct d_entries *entries, d_nodes keys);

/* builtins.c */
/* Evaluates a built-in variable or a subroutine. A value that fits a register is left in R0. */
struct d_place d_emit_builtin(struct d_emitter *emitter, const struct d_node *node);
void d_emit_timestamp(struct d_emitter *emitter);
void d_emit_probe_id(struct d_emitter *emitter);
/* Leaves in R0 a pointer to the probe table's entry for the probe that fired. */
void d_emit_probe_entry(struct d_emitter *emitter);
/* Leaves in R0 a place's offset in the script's memory. */
void d_emit_memory_offset(struct d_emitter *emitter, struct d_place place);

static inline struct d_place d_call_argument(size_t index)
{
	return d_word(D_FIRING(call.arguments), index * sizeof(uint64_t));
}

/* actions.c */
void d_emit_action(struct d_emitter *emitter, const struct d_action *action);

/* clauses.c */
/*
 * A fault calls D_FAULT_FUNCTION, except in a clause of ERROR. Returns whether the clause may
 * fault.
 */
bool d_emit_clause(struct d_emitter *emitter, const struct d_clause *clause, bool handles_error);
void d_emit_fault_record(struct d_emitter *emitter);
void d_emit_gate_record(struct d_emitter *emitter, const struct d_variable *variable,
			struct d_place value);

/* link.c */
/* Appends the BPF library's functions that the program calls. */
void d_link(struct d_emitter *emitter);
