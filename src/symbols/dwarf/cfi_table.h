/* Finds the DWARF call frame information (CFI) for an address, in .eh_frame or .debug_frame. */
#pragma once

#include "symbols/elf/elf_file.h"

/* One function's FDE, joined with its CIE. */
struct cfi_function {
	uint64_t start;
	uint64_t size;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	uint8_t pointer_encoding;
	bool is_signal_frame;
	struct cursor initial_instructions;
	struct cursor instructions;
};

struct cfi_index_entry {
	uint64_t start;
	uint64_t offset;
};

struct cfi_section {
	struct span bytes;
	uint64_t address;
	uint8_t word_size;
	bool is_debug_frame;
	bool is_indexed;
	VECTOR(struct cfi_index_entry) index; /* built on first use, if there is no .eh_frame_hdr */
};

struct cfi_table {
	const struct elf_file *file;
	const struct elf_file *debug_frame_file; /* `file`, unless the caller sets it after init */
	struct cfi_section eh_frame;
	struct cfi_section debug_frame;
	struct span eh_frame_hdr; /* the sorted pairs of .eh_frame_hdr */
	uint64_t eh_frame_hdr_base;
};

/* Borrows `file`. */
void cfi_table_init(struct cfi_table *table, const struct elf_file *file);
void cfi_table_deinit(struct cfi_table *table);

bool cfi_table_find(struct cfi_table *table, uint64_t address, struct cfi_function *function);
/* Shrinks a range around `address` until it overlaps no FDE. */
void cfi_table_narrow_to_gap(struct cfi_table *table, uint64_t address, uint64_t *start,
			     uint64_t *end);
