/* Disassembles machine code, in AT&T or Intel syntax. */
#pragma once

#include "arch/registers.h"
#include "base/arena.h"
#include "base/vector.h"

enum syntax {
	SYNTAX_ATT, /* the default of perf and objdump */
	SYNTAX_INTEL,
};

enum instruction_kind {
	INSTRUCTION_PLAIN,
	INSTRUCTION_CALL,
	INSTRUCTION_JUMP,
	INSTRUCTION_RETURN,
	INSTRUCTION_UNKNOWN, /* undecodable, and of unknown length */
};

struct instruction {
	uint64_t address;
	uint64_t target; /* of a direct call or jump; else 0 */
	enum instruction_kind kind;
	const char *mnemonic;
	const char *operands;
};

typedef VECTOR(struct instruction) instruction_vector;

/* Appends the instructions in `code`. A byte that cannot be decoded is shown as one. */
void disassemble(const struct abi *abi, enum syntax syntax, struct span code, uint64_t address,
		 struct arena *arena, instruction_vector *instructions);
