/* Infers unwind rules by symbolic execution, for code that has no CFI. */
#pragma once

#include "arch/decoder.h"
#include "base/map.h"

#define MOST_LOADS 2

/*
 * A value in terms of the registers at one PC: `base` + offsets[0], and then for each of the
 * `loads` the word at that address, plus the next offset.
 */
struct symbolic_value {
	uint16_t base; /* NO_REGISTER if the value is unknown */
	uint16_t loads;
	int32_t offsets[MOST_LOADS + 1];
};

/* The caller's registers. Its stack pointer is the CFA, and the return address is just below. */
struct frame_rules {
	struct symbolic_value registers[GENERAL_REGISTER_COUNT];
};

/* The analysis's callbacks and cache, for one binary. */
struct frame_analyzer {
	const struct abi *abi;
	/* Optional. A call just before the start of a function does not return. */
	bool (*is_function_start)(void *context, uint64_t address);
	/* Optional. A jump through the GOT is a tail call; any other pointer may be to a label. */
	bool (*jumps_through_got)(void *context, struct code_point jump);
	void *context;
	struct map callees; /* by address: whether the callee was shown to return */
};

void frame_analyzer_deinit(struct frame_analyzer *analyzer);

/* The presumed entry point of a function. */
struct entry_point {
	uint64_t address; /* 0 if it is unknown */
	bool is_certain;  /* if not, it only confirms the rules found from the returns */
};

/* False if the instructions do not prove an answer. */
bool frame_rules_find(struct frame_analyzer *analyzer, struct code_point point,
		      bool is_return_address, struct entry_point entry, struct frame_rules *rules);
/* Whether the path from `entry` arrives here with the frame pointer set up. */
bool frame_pointer_is_set_at(struct frame_analyzer *analyzer, struct code_point point,
			     bool is_return_address, uint64_t entry);
/* Whether the code here seems to return from a frame that is already built. */
bool frame_is_built_at(struct frame_analyzer *analyzer, struct code_point point);

/* Whether `a` and `b` differ only in their last offset. */
bool symbolic_values_are_related(const struct symbolic_value *a, const struct symbolic_value *b);
