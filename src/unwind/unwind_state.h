/* The unwinder's state within one stack, and the steps from which a runtime builds its own. */
#pragma once

#include "unwind/unwinder.h"

#define UNWIND_SCRATCH_WORDS 4

struct unwind_state {
	struct unwind_subject subject;
	const struct abi *abi;
	struct registers registers; /* of the current frame */
	struct stack_copy stack;
	const struct runtime_captures *runtimes; /* the sample's; may be NULL */
	/* Switches between stacks that a runtime has verified, beyond SWITCH_LIMIT. */
	int extra_switches;
	/* For a runtime's leave_frame(), which finds zeroes here at its first frame. */
	uint64_t scratch[UNWIND_SCRATCH_WORDS];
	const struct runtime_kind *scratch_owner;
	/* A runtime's result for the last frame of generated code. */
	enum generated_step generated;
	struct registers caller;
};

/* The outcome of moving from a frame to its caller. */
enum unwind_step {
	STEP_NONE_YET,
	STEP_TAKEN,
	STEP_GUESSED,
	STEP_RESUMED, /* at an exact address, not a return address */
	STEP_NO_CALLER,
	STEP_UNREADABLE, /* the caller lies in memory that was not copied */
	STEP_LOST,
	STEP_LOST_IN_RUNTIME,
};

static inline bool unwind_read_word(struct unwind_state *state, uint64_t address, uint64_t *word)
{
	return stack_copy_read(&state->stack, address, state->abi->word_size, word);
}

static inline enum unwind_step unwind_move_to(struct unwind_state *state, uint64_t pc, uint64_t sp)
{
	state->registers.values[state->abi->program_counter] = pc;
	state->registers.values[state->abi->stack_pointer] = sp;
	return STEP_GUESSED;
}

/* Applies the rule's CFA and register rules, whatever its kind. */
enum unwind_step unwind_follow_rules(struct unwind_state *state, const struct unwind_rule *rule);
/* The instructions at an address in the process; none unless they are in a mapped file. */
struct code_point unwind_code_at(struct unwind_state *state, uint64_t address);
