/* Decodes one instruction's effect on control flow, the general registers and the stack. */
#pragma once

#include "arch/code.h"
#include "arch/registers.h"

#define GENERAL_REGISTER_COUNT 16
#define NO_REGISTER 0xff

/* Those from OPERATION_SET to OPERATION_LEAVE move whole words. See decoder_knows_moves(). */
enum operation_kind {
	OPERATION_INVALID,
	OPERATION_OTHER, /* it changes `clobbered` in some way */
	OPERATION_PADDING,
	OPERATION_ADDRESS, /* as OPERATION_OTHER, and it computes the address `target` */
	OPERATION_SET,	   /* destination = constant */
	OPERATION_COPY,	   /* destination = source + constant */
	OPERATION_LOAD,	   /* destination = *(source + constant) */
	OPERATION_STORE,   /* *(destination + constant) = source */
	OPERATION_PUSH,	   /* of source, which may be NO_REGISTER */
	OPERATION_POP,	   /* to destination, which may be NO_REGISTER */
	OPERATION_LEAVE,
	OPERATION_SYSTEM_CALL,
	OPERATION_CALL,
	OPERATION_BRANCH, /* a conditional jump */
	OPERATION_JUMP,
	OPERATION_RETURN,
	OPERATION_STOP, /* a trap, or a transfer that no ordinary function makes */
};

/* Registers have their DWARF numbers. */
struct operation {
	uint8_t kind; /* enum operation_kind */
	uint8_t size;
	uint8_t destination;
	uint8_t source;
	uint16_t clobbered;
	bool is_through_global; /* a call or jump by a pointer at a fixed address, as in a GOT */
	int32_t constant;	/* of an indirect call or jump, its operand's displacement */
	uint64_t target;	/* 0 for an indirect call or jump */
};

/* In 32-bit code, only lengths, the flow of control and `mov` are decoded. */
static inline bool decoder_knows_moves(const struct abi *abi)
{
	return abi->word_size == sizeof(uint64_t);
}

/* Bytes that are no instruction give OPERATION_INVALID, of size 1. */
struct operation decode_operation(const struct abi *abi, struct code_point point);

/*
 * The PC-relative target, if the bytes here decode as a rel32 call, jump or branch, or as a load of
 * an address; else 0. It needs no instruction boundary, so some answers are false matches.
 */
uint64_t decode_reference(struct code_point point);
/* The next offset, from `offset` on, at which decode_reference() may find a target. */
size_t decode_next_reference(struct span code, size_t offset);
