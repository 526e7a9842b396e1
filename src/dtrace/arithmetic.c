#include "dtrace/arithmetic.h"

#include "dtrace/types.h"

#define SHIFT_MASK 63

static uint64_t divide(int operation, bool is_signed, uint64_t left, uint64_t right)
{
	if (!is_signed)
		return operation == '/' ? left / right : left % right;
	/* INT64_MIN / -1 would trap. */
	if ((int64_t)right == -1)
		return operation == '/' ? -left : 0;
	return (uint64_t)(operation == '/' ? (int64_t)left / (int64_t)right
					   : (int64_t)left % (int64_t)right);
}

static uint64_t calculate(int operation, bool is_signed, uint64_t left, uint64_t right)
{
	int order = is_signed ? COMPARE((int64_t)left, (int64_t)right) : COMPARE(left, right);

	switch (operation) {
	case '+':
		return left + right;
	case '-':
		return left - right;
	case '*':
		return left * right;
	case '&':
		return left & right;
	case '|':
		return left | right;
	case '^':
		return left ^ right;
	case D_SHIFT_LEFT:
		return left << (right & SHIFT_MASK);
	case D_SHIFT_RIGHT:
		return is_signed ? (uint64_t)((int64_t)left >> (right & SHIFT_MASK))
				 : left >> (right & SHIFT_MASK);
	case '<':
		return order < 0;
	case '>':
		return order > 0;
	case D_AT_MOST:
		return order <= 0;
	case D_AT_LEAST:
		return order >= 0;
	case D_EQUAL:
		return order == 0;
	case D_UNEQUAL:
		return order != 0;
	case D_AND:
		return left && right;
	case D_OR:
		return left || right;
	default:
		return divide(operation, is_signed, left, right);
	}
}

uint64_t d_calculate(int operation, const struct d_type *type, uint64_t left, uint64_t right)
{
	uint64_t result = calculate(operation, type->is_signed, left, right);

	return d_wraps(operation, type) ? d_narrow(type, result) : result;
}
