/* Reads pclntab, Go's function table, which survives stripping. Go 1.16 and later. */
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/symbolized_frame.h"

enum go_layout {
	GO_ABSENT,
	GO_1_16,
	GO_1_18,
	GO_1_20,
};

struct pclntab {
	const struct elf_file *file;
	enum go_layout layout;
	uint64_t address;
	uint64_t function_count;
	uint64_t text_start;
	uint64_t function_data; /* the base of inline trees, or 0 */
	struct span names;
	struct span unit_files;
	struct span file_names;
	struct span values;
	struct span functions;
};

struct go_function {
	uint64_t start;
	uint64_t size;
	const char *name;
	bool is_outermost;
	bool switches_stacks;
	/* The rest is private. */
	uint32_t frame_sizes;
	uint32_t files;
	uint32_t lines;
	uint32_t unit;
	uint32_t inline_indexes;
	uint64_t inline_tree;
};

/* Borrows `file`, and needs no deinit. The layout is GO_ABSENT if it has no table. */
void pclntab_init(struct pclntab *table, const struct elf_file *file);

bool pclntab_find(const struct pclntab *table, uint64_t address, struct go_function *function);
/* How far the stack pointer is below the return address, or -1. */
int64_t go_frame_size(const struct pclntab *table, const struct go_function *function,
		      uint64_t address);
/* Appends the function and all that is inlined at `address`. The text lives in the file. */
void go_symbolize(const struct pclntab *table, const struct go_function *function, uint64_t address,
		  symbolized_frames *names);
