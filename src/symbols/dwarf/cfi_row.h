/* Runs the DWARF call frame instructions of a CIE and FDE, to get the CFI row for one address. */
#pragma once

#include "symbols/dwarf/cfi_table.h"

enum cfi_rule_kind {
	CFI_UNCHANGED,
	CFI_UNDEFINED,
	CFI_AT_OFFSET,	 /* offset(N): saved at CFA + `offset` */
	CFI_IS_OFFSET,	 /* val_offset(N): equal to CFA + `offset` */
	CFI_IS_REGISTER, /* equal to register `source` plus `offset` */
	CFI_AT_EXPRESSION,
	CFI_IS_EXPRESSION,
};

/* How to recover the CFA, or one of the caller's registers. */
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
	struct cfi_rule cfa; /* the stack pointer before the call */
	struct cfi_rule registers[REGISTER_COUNT];
};

/* False if the instructions are damaged, or use what Sonde does not know. */
bool cfi_row_at(const struct cfi_function *function, uint64_t address, struct cfi_row *row);
