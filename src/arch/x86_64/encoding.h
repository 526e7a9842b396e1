/*
 * Splits an x86 instruction into prefixes, opcode, ModRM and immediates; decoder.c interprets them.
 */
#pragma once

#include "arch/decoder.h"

/* The general registers, numbered as in the instruction encoding. */
enum {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI
};

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8,
	REX = 0x40
};

enum {
	MAP_PRIMARY,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A,
	MAP_FP16 = 5,
	MAP_XOP8 = 8,
	MAP_XOPA = 10
};

enum {
	PREFIX_EVEX = 0x62,
	PREFIX_OPERAND_SIZE = 0x66,
	PREFIX_ADDRESS_SIZE = 0x67,
	PREFIX_XOP = 0x8f,
	PREFIX_VEX3 = 0xc4,
	PREFIX_VEX2 = 0xc5,
	PREFIX_REPNE = 0xf2,
	PREFIX_REP = 0xf3
};

struct encoding {
	bool is_64_bit;
	bool is_vex; /* or EVEX, or XOP */
	bool has_short_operand;
	bool has_short_address;
	bool has_segment;
	uint8_t repeat; /* PREFIX_REP, PREFIX_REPNE or 0 */
	uint8_t rex;
	uint8_t map;
	uint8_t opcode;
	uint8_t vvvv;
	uint8_t extension; /* ModRM's reg field, as part of the opcode */
	uint8_t reg;
	uint8_t rm;   /* NO_REGISTER if the operand is in memory */
	uint8_t base; /* NO_REGISTER unless its address is just base + displacement */
	bool is_global;
	int32_t displacement;
	int64_t immediate;
};

static inline uint8_t extended(const struct encoding *encoding, unsigned field, unsigned rex_bit)
{
	return (uint8_t)((field & 7) | (encoding->rex & rex_bit ? 8 : 0));
}

/* Returns the length of the instruction, or 0 if it is invalid. */
size_t encoding_read(struct encoding *encoding, const struct abi *abi, struct code_point point);
