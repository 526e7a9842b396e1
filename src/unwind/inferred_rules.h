/* CFI rules for an address that no FDE covers, inferred from the instructions around it. */
#pragma once

#include "base/arena.h"
#include "symbols/dwarf/cfi_row.h"
#include "symbols/elf/function_map.h"

/*
 * `function` is the one at `pc`, or NULL. Expressions go in `arena`. CFI_UNDEFINED marks a register
 * that the caller may need and that is lost. False if the instructions do not settle it.
 */
bool infer_rules(struct function_map *map, const struct inferred_function *function, uint64_t pc,
		 bool is_return_address, struct arena *arena, struct cfi_row *row);
/* Whether `pc` is in a fragment that another function jumps to with its frame pointer set. */
bool inherits_frame_pointer(struct function_map *map, uint64_t pc, bool is_return_address);
