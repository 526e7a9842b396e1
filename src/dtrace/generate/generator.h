/* What the generator's files share. Whatever emits an expression may change R0 to R5. */
#pragma once

#include "dtrace/generate/emit.h"
#include "dtrace/providers/provider.h"
#include "dtrace/types.h"

/* For a fault that is about no value. */
#define D_NO_PLACE ((struct d_place){ 0 })
#define D_SCRATCH_ALIGNMENT 64
#define D_FAULT_FUNCTION "d_fault"

struct d_layout {
	/* In the memory: */
	struct d_place globals;
	struct d_place zeroes; /* enough for an aggregation's entry */
	struct d_place null_string;
	struct d_place chips;
	VECTOR(struct d_place) literals; /* by id; empty until it is needed */
	/* In each scratch area: */
	struct d_place locals; /* this-> variables, and then what strtok() keeps */
	struct d_place token_state;
	struct d_place copies;
	uint32_t temporaries;
	uint32_t cpu_count;
	/* Where the kernel counts interrupts: */
	uint32_t preemption_count;
	uint32_t preemption_offset;
	bool has_sought_preemption_count;
};

/* What is known of a program only when all are made. */
struct d_draft {
	struct d_program *program;
	/* The instructions that wait for the scratch areas' places: */
	uint32_t stride_at;
	uint32_t base_at;
	uint32_t size_at; /* 0 if it claims none */
	uint32_t scratch_size;
};

/* plan.c */
/* ERROR's is returned apart, since its clauses go into each program that can fault. */
struct d_program *d_plan_programs(struct d_script *script);
struct d_program *d_program_for(struct d_script *script, const struct d_provider *provider,
				uint64_t hook);

/* prologue.c */
void d_emit_prologue(struct d_emitter *emitter, struct d_draft *draft);
/* Sets the arguments, and clears the this-> variables. */
void d_emit_firing_start(struct d_emitter *emitter);
/* From a register that holds the area's offset. */
void d_emit_scratch_from(struct d_emitter *emitter, int offset);

/* layout.c */
/* Gives each variable, key and record its place, and the script its maps. */
void d_lay_out(struct d_script *script, struct d_layout *layout);
/* A place in the memory that starts as `bytes`, and zeroes after them. */
struct d_place d_add_data(struct d_script *script, uint64_t room, struct span bytes);
/* Returns its offset. */
int32_t d_add_probe_table(struct d_script *script, struct d_program *program);

/* values.c */
/* Into R0. */
void d_emit_scalar(struct d_emitter *emitter, const struct d_node *node);
/* Jumps if its truth is `when`. */
void d_emit_branch(struct d_emitter *emitter, const struct d_node *node, bool when, d_label label);

/* objects.c */
/* Any value. An integer takes a word, and a string its room. The place may be a variable's own. */
struct d_place d_emit_object(struct d_emitter *emitter, const struct d_node *node);
/* The same, but a null string is a fault. */
struct d_place d_emit_present(struct d_emitter *emitter, const struct d_node *node);
void d_emit_into(struct d_emitter *emitter, struct d_place place, const struct d_node *node);
void d_emit_effect(struct d_emitter *emitter, const struct d_node *node);
/* Gives a D_LET's binding its value. */
void d_emit_binding(struct d_emitter *emitter, const struct d_node *node);
/* Cuts a string to strsize. */
struct d_place d_clip(struct d_emitter *emitter, struct d_place string);
/* `helper` reads it from `address`, a word, with room for R2 bytes. */
void d_read_string(struct d_emitter *emitter, const struct d_node *node, struct d_place string,
		   struct d_place address, enum bpf_func_id helper);

/* storage.c */
/* For a variable, a member, an element or what a pointer points to. An integer is not extended. */
struct d_place d_emit_fetch(struct d_emitter *emitter, const struct d_node *node);
/* The same, extended, into R0. */
void d_emit_load(struct d_emitter *emitter, const struct d_node *node);
void d_emit_address(struct d_emitter *emitter, const struct d_node *node);
/* Whether there is an assignment in it. It may be NULL. */
bool d_assigns(const struct d_node *node);
struct d_place d_emit_assignment(struct d_emitter *emitter, const struct d_node *node);
/* Leaves a place's address in R0, as a number. */
void d_emit_place_address(struct d_emitter *emitter, struct d_place place);
/* Leaves R0 pointing at an entry, which is added if it is new. A temporary as `zeroes` is cleared
 * first. */
void d_emit_finding(struct d_emitter *emitter, uint32_t map, struct d_place key,
		    struct d_place zeroes, enum d_drop drop, d_label dropped);
/* All of a key but its start. */
struct d_place d_emit_key(struct d_emitter *emitter, const struct d_entries *entries, d_nodes keys);

/* builtins.c */
/* For built-in variables and subroutines. One that fits a register is left in R0. */
struct d_place d_emit_builtin(struct d_emitter *emitter, const struct d_node *node);
void d_emit_timestamp(struct d_emitter *emitter);
void d_emit_probe_id(struct d_emitter *emitter);
/* Leaves in R0 a pointer to the entry of the probe that fired. */
void d_emit_probe_entry(struct d_emitter *emitter);
/* Leaves in R0 where a place is in the memory. */
void d_emit_memory_offset(struct d_emitter *emitter, struct d_place place);

static inline struct d_place d_call_argument(size_t index)
{
	return d_word(D_FIRING(call.arguments), index * sizeof(uint64_t));
}

/* actions.c */
void d_emit_action(struct d_emitter *emitter, const struct d_action *action);

/* clauses.c */
/* A fault in it calls D_FAULT_FUNCTION, unless it is ERROR's. Returns whether it may fault. */
bool d_emit_clause(struct d_emitter *emitter, const struct d_clause *clause, bool handles_error);
void d_emit_fault_record(struct d_emitter *emitter);
void d_emit_gate_record(struct d_emitter *emitter, const struct d_variable *variable,
			struct d_place value);

/* link.c */
/* Appends the library's functions that the program calls. */
void d_link(struct d_emitter *emitter);
