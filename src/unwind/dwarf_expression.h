/* Evaluates the DWARF expressions in unwind rules. */
#pragma once

#include "unwind/raw_sample.h"

/* `initial` is pushed first, unless it is NULL. False if the value cannot be computed. */
bool dwarf_expression_evaluate(struct cursor code, const struct registers *registers,
			       struct stack_copy *memory, const uint64_t *initial,
			       uint64_t *result);
