/* Runs a function's call frame instructions, to learn how to find its caller from one address. */
#pragma once

#include "symbols/dwarf/cfi_table.h"

enum cfi_rule_kind {
	CFI_UNCHANGED,
	CFI_UNDEFINED,
	CFI_AT_OFFSET,	 /* saved at the frame address plus `offset` */
	CFI_IS_OFFSET,	 /* equal to the frame address plus `offset` */
	CFI_IS_REGISTER, /* equal to register `source` plus `offset` */
	CFI_AT_EXPRESSION,
	CFI_IS_EXPRESSION,
};

/* How to compute one value of the caller's. */
struct cfi_rule {
	uint8_t kind;	/* enum cfi_rule_kind */
	uint8_t target; /* the register it is for */
	uint8_t source;
	uint32_t expression_size;
	union {
		int64_t offset;
		const uint8_t *expression; /* in the mapped file */
	};
};

struct cfi_row {
	struct cfi_rule cfa; /* the CFA: the stack pointer before the call */
	struct cfi_rule registers[REGISTER_COUNT];
};

/* False if the instructions are damaged, or use what Sonde does not know. */
bool cfi_row_at(const struct cfi_function *function, uint64_t address, struct cfi_row *row);
