/* Constant folding of D's integer operators. The generated code must give the same results. */
#pragma once

#include "dtrace/tree.h"

static inline bool d_divides(int operation)
{
	return operation == '/' || operation == '%';
}

static inline bool d_compares(int operation)
{
	return operation == '<' || operation == '>' ||
	       (operation >= D_AT_MOST && operation <= D_UNEQUAL);
}

/* Whether the result has to be truncated to its type. */
static inline bool d_wraps(int operation, const struct d_type *type)
{
	return operation == D_SHIFT_LEFT ||
	       (!type->is_signed && (operation == '+' || operation == '-' || operation == '*'));
}

/* `type` is that of the left operand. A divisor must not be 0. */
uint64_t d_calculate(int operation, const struct d_type *type, uint64_t left, uint64_t right);
