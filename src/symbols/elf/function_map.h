/* Infers where functions start and end, by disassembly, in code that no FDE covers. */
#pragma once

#include "arch/frame_analysis.h"
#include "symbols/dwarf/cfi_table.h"

struct inferred_function {
	uint64_t start;
	uint32_t size;
	bool is_entry; /* it is shown to be called, so the return address is on top at its start */
	bool is_fragment; /* nothing calls it or takes its address, as with a `.cold` part */
	bool may_keep_frame_pointer;
};

struct function_map {
	const struct elf_file *file;
	struct cfi_table *cfi;
	struct frame_analyzer analyzer;
	struct frame_analyzer sweep_analyzer; /* which must do without the map */
	struct map parts;		      /* that have been read, by their first address */
};

/* Borrows `cfi` and its file. It reads nothing until the first lookup, and must not move. */
void function_map_init(struct function_map *map, struct cfi_table *cfi);
void function_map_deinit(struct function_map *map);

/* NULL in padding, and for what an FDE covers. It is valid while the map is. */
const struct inferred_function *function_map_find(struct function_map *map, uint64_t address);
/* For an address in a fragment, the function that jumps to that piece of it; else NULL. */
const struct inferred_function *function_map_find_owner(struct function_map *map, uint64_t address);
/* Whether the instructions from `start` on run into `end` without a jump. */
bool function_map_falls_into(const struct function_map *map, uint64_t start, uint64_t end);
