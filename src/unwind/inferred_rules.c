#include "unwind/inferred_rules.h"

#include <dwarf.h>

/* DW_OP_bregN and an offset; for each load, DW_OP_deref, a 4-byte constant and DW_OP_plus. */
#define LONGEST_EXPRESSION (2 + 6 + MOST_LOADS * 7)

static uint8_t *put_addition(uint8_t *next, int32_t amount)
{
	*next++ = DW_OP_const4s;
	memcpy(next, &amount, sizeof(amount));
	next += sizeof(amount);
	*next++ = DW_OP_plus;
	return next;
}

static struct cfi_rule rule_for(const struct symbolic_value *value, struct arena *arena)
{
	if (value->base == NO_REGISTER)
		return (struct cfi_rule){ .kind = CFI_UNDEFINED };
	if (!value->loads)
		return (struct cfi_rule){ .kind = CFI_IS_REGISTER,
					  .source = value->base,
					  .offset = value->offsets[0] };
	uint8_t *expression = arena_allocate(arena, LONGEST_EXPRESSION);
	uint8_t *next = expression;

	*next++ = DW_OP_breg0 + value->base;
	*next++ = 0;
	for (size_t i = 0; i <= value->loads; i++) {
		if (i)
			*next++ = DW_OP_deref;
		next = put_addition(next, value->offsets[i]);
	}
	return (struct cfi_rule){ .kind = CFI_IS_EXPRESSION,
				  .expression = expression,
				  .expression_size = (uint32_t)(next - expression) };
}

static struct cfi_rule register_rule(struct symbolic_value value, uint8_t number,
				     const struct symbolic_value *cfa, struct arena *arena)
{
	struct symbolic_value address = value;

	if (value.base == number && !value.loads && !value.offsets[0])
		return (struct cfi_rule){ .kind = CFI_UNCHANGED };
	address.loads = cfa->loads;
	if (value.loads != cfa->loads + 1 || !symbolic_values_are_related(&address, cfa))
		return rule_for(&value, arena);
	return (struct cfi_rule){ .kind = CFI_AT_OFFSET,
				  .offset = (int64_t)value.offsets[cfa->loads] -
					    cfa->offsets[cfa->loads] };
}

static bool find_rules(struct function_map *map, const struct inferred_function *function,
		       uint64_t pc, bool is_return_address, struct frame_rules *rules)
{
	struct code_point point = elf_file_code_at(map->file, pc);
	struct entry_point entry = { 0 };

	if (function)
		entry = (struct entry_point){ function->start, function->is_entry };
	if (frame_rules_find(&map->analyzer, point, is_return_address, entry, rules))
		return true;
	const struct inferred_function *owner =
		function_map_find_owner(map, pc - is_return_address);

	return owner && owner->is_entry &&
	       frame_rules_find(&map->analyzer, point, is_return_address,
				(struct entry_point){ owner->start, true }, rules);
}

bool inherits_frame_pointer(struct function_map *map, uint64_t pc, bool is_return_address)
{
	const struct inferred_function *owner =
		function_map_find_owner(map, pc - is_return_address);

	return owner && frame_pointer_is_set_at(&map->analyzer, elf_file_code_at(map->file, pc),
						is_return_address, owner->start);
}

bool infer_rules(struct function_map *map, const struct inferred_function *function, uint64_t pc,
		 bool is_return_address, struct arena *arena, struct cfi_row *row)
{
	const struct abi *abi = map->file->abi;
	struct frame_rules rules;

	if (!find_rules(map, function, pc, is_return_address, &rules))
		return false;
	const struct symbolic_value *cfa = &rules.registers[abi->stack_pointer];

	*row = (struct cfi_row){ .cfa = rule_for(cfa, arena) };
	for (uint8_t i = 0; i < GENERAL_REGISTER_COUNT; i++) {
		if (i != abi->stack_pointer)
			row->registers[i] = register_rule(rules.registers[i], i, cfa, arena);
		row->registers[i].target = i;
	}
	row->registers[abi->program_counter] = (struct cfi_rule){ .kind = CFI_AT_OFFSET,
								  .target = abi->program_counter,
								  .offset = -abi->word_size };
	return true;
}
