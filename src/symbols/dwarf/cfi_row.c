#include "symbols/dwarf/cfi_row.h"

#include <dwarf.h>

#define SAVED_ROW_LIMIT 8
/* DW_CFA_advance_loc, _offset and _restore: the opcode in two bits, an operand in the rest. */
#define PACKED_OPCODE 0xc0
#define PACKED_OPERAND 0x3f

struct cfi_state {
	const struct cfi_function *function;
	struct cursor code;
	uint64_t address;
	struct cfi_row *row;
	struct cfi_row initial;
	struct cfi_row saved[SAVED_ROW_LIMIT];
	size_t saved_count;
};

/* Vector registers have rules too. No frame is found through one, so those are dropped. */
static void set_rule(struct cfi_state *state, uint64_t target, struct cfi_rule rule)
{
	rule.target = (uint8_t)target;
	if (target < REGISTER_COUNT)
		state->row->registers[target] = rule;
}

static void restore_rule(struct cfi_state *state, uint64_t target)
{
	if (target < REGISTER_COUNT)
		state->row->registers[target] = state->initial.registers[target];
}

static int64_t take_scaled(struct cfi_state *state, bool is_signed)
{
	return (int64_t)(cursor_leb128(&state->code, is_signed) *
			 (uint64_t)state->function->data_alignment);
}

static struct cfi_rule take_offset_rule(struct cfi_state *state, enum cfi_rule_kind kind,
					bool is_signed)
{
	return (struct cfi_rule){ .kind = kind, .offset = take_scaled(state, is_signed) };
}

static struct cfi_rule take_expression_rule(struct cfi_state *state, enum cfi_rule_kind kind)
{
	struct cursor expression = cursor_slice(&state->code, cursor_uleb(&state->code));

	return (struct cfi_rule){ .kind = kind,
				  .expression_size = (uint32_t)expression.left,
				  .expression = expression.next };
}

static struct cfi_rule take_register_rule(struct cfi_state *state)
{
	uint64_t source = cursor_uleb(&state->code);

	return (struct cfi_rule){ .kind = source < REGISTER_COUNT ? CFI_IS_REGISTER : CFI_UNDEFINED,
				  .source = (uint8_t)source };
}

/* The instructions whose first operand is the register that they describe. */
static bool describe_register(struct cfi_state *state, uint8_t opcode)
{
	uint64_t target = cursor_uleb(&state->code);
	struct cfi_rule rule = { 0 };

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		rule = take_offset_rule(state, CFI_AT_OFFSET, opcode == DW_CFA_offset_extended_sf);
		break;
	case DW_CFA_GNU_negative_offset_extended:
		rule = take_offset_rule(state, CFI_AT_OFFSET, false);
		rule.offset = (int64_t)(0 - (uint64_t)rule.offset);
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		rule = take_offset_rule(state, CFI_IS_OFFSET, opcode == DW_CFA_val_offset_sf);
		break;
	case DW_CFA_expression:
		rule = take_expression_rule(state, CFI_AT_EXPRESSION);
		break;
	case DW_CFA_val_expression:
		rule = take_expression_rule(state, CFI_IS_EXPRESSION);
		break;
	case DW_CFA_register:
		rule = take_register_rule(state);
		break;
	case DW_CFA_undefined:
		rule.kind = CFI_UNDEFINED;
		break;
	case DW_CFA_same_value:
		break;
	case DW_CFA_restore_extended:
		restore_rule(state, target);
		return true;
	default:
		return false;
	}
	set_rule(state, target, rule);
	return true;
}

static bool describe_cfa(struct cfi_state *state, uint8_t opcode)
{
	struct cfi_rule *rule = &state->row->cfa;
	int64_t earlier_offset = rule->kind == CFI_IS_REGISTER ? rule->offset : 0;

	if (opcode == DW_CFA_def_cfa_expression) {
		*rule = take_expression_rule(state, CFI_IS_EXPRESSION);
		return true;
	}
	if (opcode != DW_CFA_def_cfa_offset && opcode != DW_CFA_def_cfa_offset_sf)
		*rule = take_register_rule(state);
	else if (rule->kind != CFI_IS_REGISTER)
		return false;
	if (opcode == DW_CFA_def_cfa_register)
		rule->offset = earlier_offset;
	else if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf)
		rule->offset = take_scaled(state, true);
	else
		rule->offset = (int64_t)cursor_uleb(&state->code);
	return true;
}

static bool advance(struct cfi_state *state, uint64_t steps)
{
	state->address += steps * state->function->code_alignment;
	return true;
}

static bool execute(struct cfi_state *state, uint8_t opcode)
{
	switch (opcode & PACKED_OPCODE ? opcode & PACKED_OPCODE : opcode) {
	case DW_CFA_nop:
		return true;
	case DW_CFA_advance_loc:
		return advance(state, opcode & PACKED_OPERAND);
	case DW_CFA_advance_loc1:
		return advance(state, cursor_u8(&state->code));
	case DW_CFA_advance_loc2:
		return advance(state, cursor_u16(&state->code));
	case DW_CFA_advance_loc4:
		return advance(state, cursor_u32(&state->code));
	case DW_CFA_offset:
		set_rule(state, opcode & PACKED_OPERAND,
			 take_offset_rule(state, CFI_AT_OFFSET, false));
		return true;
	case DW_CFA_restore:
		restore_rule(state, opcode & PACKED_OPERAND);
		return true;
	case DW_CFA_remember_state:
		if (state->saved_count == SAVED_ROW_LIMIT)
			return false;
		state->saved[state->saved_count++] = *state->row;
		return true;
	case DW_CFA_restore_state:
		if (!state->saved_count)
			return false;
		*state->row = state->saved[--state->saved_count];
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
	case DW_CFA_def_cfa_expression:
		return describe_cfa(state, opcode);
	case DW_CFA_GNU_args_size:
		cursor_uleb(&state->code);
		return true;
	default:
		return describe_register(state, opcode);
	}
}

static bool run(struct cfi_state *state, struct cursor code, uint64_t address)
{
	state->code = code;
	while (state->code.left && state->address <= address) {
		if (!execute(state, cursor_u8(&state->code)))
			return false;
	}
	return !state->code.failed;
}

bool cfi_row_at(const struct cfi_function *function, uint64_t address, struct cfi_row *row)
{
	struct cfi_state state = { .function = function, .address = function->start, .row = row };

	*row = (struct cfi_row){ 0 };
	if (!run(&state, function->initial_instructions, address))
		return false;
	state.initial = *row;
	return run(&state, function->instructions, address) &&
	       (row->cfa.kind == CFI_IS_REGISTER || row->cfa.kind == CFI_IS_EXPRESSION);
}
