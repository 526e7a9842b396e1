/*
 * The symbolic state of the registers and the stack along a path of instructions, in terms of the
 * state at the path's start.
 */
#pragma once

#include "arch/frame_analysis.h"

#define MOST_STACK_SLOTS 32
#define STACK_WORD 8

/* Bases of a symbolic value, besides the registers. */
enum {
	BASE_CONSTANT = GENERAL_REGISTER_COUNT,
	/* A stack pointer after `and` or alloca. Its first offset identifies that instruction. */
	BASE_OPAQUE,
};

struct stack_slot {
	struct symbolic_value address;
	struct symbolic_value value;
};

struct frame_state {
	struct symbolic_value registers[GENERAL_REGISTER_COUNT];
	struct symbolic_value call_sp; /* at the first call */
	uint16_t pushed; /* a bit for each register whose initial value is on the stack */
	uint8_t slot_count;
	struct stack_slot slots[MOST_STACK_SLOTS]; /* that the path has written */
};

extern const struct symbolic_value unknown_value;

static inline struct symbolic_value initial_value(uint8_t number)
{
	return (struct symbolic_value){ .base = number };
}

struct symbolic_value symbolic_add(struct symbolic_value value, int64_t amount);
/* The word that was at `address` when the path began. */
struct symbolic_value symbolic_load(struct symbolic_value address);

static inline bool symbolic_values_equal(const struct symbolic_value *a,
					 const struct symbolic_value *b)
{
	return !memcmp(a, b, sizeof(*a));
}

void frame_state_init(struct frame_state *state);
void frame_state_copy(struct frame_state *state, const struct frame_state *original);
/* Applies all but the operation's effect on control flow. `address` is the operation's own. */
void frame_state_apply(struct frame_state *state, const struct abi *abi,
		       const struct operation *operation, uint64_t address);
void frame_state_clobber(struct frame_state *state, unsigned registers);
/* Joins two paths: keeps in `state` only what holds in both. Returns whether `state` changed. */
bool frame_state_merge(struct frame_state *state, const struct frame_state *other);
/* NULL if the path has not written there. */
const struct stack_slot *frame_state_slot(const struct frame_state *state,
					  const struct symbolic_value *address);
