#include "dtrace/providers/function_exits.h"

#include "arch/operands.h"
#include "arch/probe_points.h"
#include "base/cursor.h"

enum verdict {
	STAYS,
	LEAVES,
	UNSURE,
};

/* A switch's jump table holds the function's own labels, and a table of functions does not. */
static enum verdict judge_by_table(struct d_binary *binary, const struct d_function_code *code,
				   uint64_t table)
{
	struct cursor entries = cursor_at(elf_file_bytes_at(binary->file, table), 0);
	uint64_t first = cursor_u64(&entries);

	return first != code->parts[0].address && d_code_holds(code, first) ? STAYS : LEAVES;
}

static enum verdict judge_computed(struct d_binary *binary, const struct d_function_code *code,
				   size_t index, struct d_exit *exit)
{
	const struct instruction *jump = &code->instructions.items[index];
	struct code_point point = elf_file_code_at(binary->file, jump->address);
	uint64_t table = probe_point_jump_table(jump);

	if (binary->convention->stacks.can_move || probe_point_is_untracked(point) ||
	    !d_has_no_frame(binary, jump->address, true))
		return STAYS;
	exit->slot = code_plt_slot(point);
	if (exit->slot || !code->has_hidden_labels)
		return LEAVES;
	if (probe_point_is_switch(code->instructions.items, index))
		return STAYS;
	if (table)
		return judge_by_table(binary, code, table);
	exit->step.target = operand_of_jump(jump->operands);
	for (size_t i = 0; i < COUNT_OF(code->parts); i++) {
		/* A jump to the function's own start calls it anew. */
		exit->step.parts[i].start = code->parts[i].address + !i - jump->address;
		exit->step.parts[i].size = code->parts[i].size - !i;
	}
	return exit->step.target.kind == OPERAND_UNKNOWN ? UNSURE : LEAVES;
}

static enum verdict judge_direct(struct d_binary *binary, const struct d_function_code *code,
				 const struct instruction *jump, struct d_exit *exit)
{
	if (d_code_holds(code, jump->target) || d_is_cold(d_function_at(binary, jump->target)) ||
	    !d_has_no_frame(binary, jump->address, true))
		return STAYS;
	if (d_is_in_plt(binary, jump->target))
		exit->slot = code_plt_slot(elf_file_code_at(binary->file, jump->target));
	else
		exit->target = jump->target;
	return probe_point_always_jumps(jump) ||
			       probe_point_condition(elf_file_bytes_at(binary->file, jump->address),
						     &exit->step.stays_if)
		       ? LEAVES
		       : UNSURE;
}

void d_list_exits(struct d_binary *binary, const struct d_function_code *code, d_exits *exits)
{
	vector_each(at, &code->instructions) {
		struct d_exit exit = { at->address, .step.stacks = binary->convention->stacks };

		if (at->kind == INSTRUCTION_RETURN)
			vector_push(exits, exit);
		if (at->kind != INSTRUCTION_JUMP)
			continue;
		enum verdict verdict =
			at->target ? judge_direct(binary, code, at, &exit)
				   : judge_computed(binary, code,
						    (size_t)(at - code->instructions.items), &exit);

		exit.kind = verdict == LEAVES ? D_EXIT_TAIL_CALL : D_EXIT_UNSURE;
		if (verdict != STAYS)
			vector_push(exits, exit);
	}
}
