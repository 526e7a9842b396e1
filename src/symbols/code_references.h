/* Who calls, jumps to or takes the address of the code in one range of a file. */
#pragma once

#include "symbols/elf_file.h"

struct address_range {
	uint64_t start;
	uint64_t end;
};

enum reference_kind {
	REFERENCE_CALL,
	REFERENCE_JUMP,
	REFERENCE_ADDRESS,
	REFERENCE_FROM_OUTSIDE, /* a call or an address, in the code around the range */
	REFERENCE_JUMP_FROM_OUTSIDE,
	REFERENCE_FROM_DATA, /* a pointer, a relocation or an exported symbol */
};

struct code_reference {
	uint64_t target;
	uint64_t source;
	enum reference_kind kind;
};

typedef VECTOR(struct code_reference) code_references;

/*
 * Sorted by target. Outside the range it only matches bytes, and looks only so far as the size of
 * the range warrants. So a few references are chance, and some may be missing.
 */
void code_references_find(const struct elf_file *file, struct address_range range,
			  code_references *references);
