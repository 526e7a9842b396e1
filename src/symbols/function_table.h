/* A runtime's own symbol table in an ELF file. It is asked before DWARF and the ELF symbols. */
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/symbolized_frame.h"

/* The part of a runtime's table that reads one; all NULL if it has none. Addresses are as linked.
 */
struct function_table_reader {
	/* Borrows `file`. NULL if that has no such table. */
	void *(*create)(const struct elf_file *file);
	void (*destroy)(void *table);
	/* Appends the names at `address`, innermost first. False, and no change, if it has none. */
	bool (*symbolize)(const void *table, uint64_t address, uint64_t *function_start,
			  symbolized_frames *names);
	/* 0 if it knows no function there. */
	uint64_t (*function_size)(const void *table, uint64_t start);
};

/* All zeroes is a file without one. */
struct function_table {
	const struct function_table_reader *reader;
	void *data;
	size_t runtime; /* its index in the list of runtimes */
};

void function_table_init(struct function_table *table, const struct elf_file *file);
void function_table_deinit(struct function_table *table);

/* In the order of the list of runtimes; NULL past its end. runtimes/list.c defines it. */
const struct function_table_reader *function_table_reader_at(size_t index);
