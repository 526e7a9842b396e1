/* Cross-references: the calls, jumps and pointers that lead into one range of a binary's code. */
#pragma once

#include "symbols/elf/elf_file.h"

struct address_range {
	uint64_t start;
	uint64_t end;
};

enum reference_kind {
	REFERENCE_CALL,
	REFERENCE_JUMP,
	REFERENCE_ADDRESS,
	REFERENCE_FROM_OUTSIDE, /* a call or an address around the range, or an export */
	REFERENCE_JUMP_FROM_OUTSIDE,
	REFERENCE_FROM_DATA, /* a pointer, a relocation or an exported label */
};

struct code_reference {
	uint64_t target;
	uint64_t source; /* from data, the address of the pointer; 0 if it is unknown */
	enum reference_kind kind;
};

typedef VECTOR(struct code_reference) code_references;

/*
 * Sorted by target. It reads `reach` bytes on each side of the range and of each section of data,
 * so some references may be missing. A few of those from data are chance.
 */
void code_references_find(const struct elf_file *file, struct address_range range, uint64_t reach,
			  code_references *references);
