/* Unwinds Go's frames by its pclntab, and follows its switches between stacks. */
#pragma once

#include "unwind/unwind_state.h"

/* Operations of struct runtime_kind. `table` is a struct pclntab. */
bool go_describe_frame(const void *table, uint64_t address, struct frame_layout *frame);
enum unwind_step go_leave_frame(struct unwind_state *state, const struct unwind_rule *rule,
				bool is_innermost);
