/*
 * A breakpoint ruins whatever is not the start of an instruction, and assembly that people write
 * keeps tables inside its functions. So code counts only if a path from the entry leads to it, or
 * if the function looks like a compiler's, which has no data but has cases and exception handlers.
 */
#include "dtrace/providers/function_code.h"

#include "arch/probe_points.h"

/* Appends as many as are understood. */
static bool decode(struct d_function_code *code, struct d_binary *binary, const struct symbol *part)
{
	struct span bytes = elf_file_bytes_at(binary->file, part->address);
	size_t first = code->instructions.count;

	bytes.size = MIN(bytes.size, part->size);
	disassemble(binary->file->abi, bytes, part->address, &code->arena, &code->instructions);
	for (size_t i = first; i < code->instructions.count; i++) {
		if (code->instructions.items[i].kind == INSTRUCTION_UNKNOWN) {
			code->instructions.count = i;
			return false;
		}
	}
	return part->size;
}

static const struct symbol *cold_part_of(const struct d_function_code *code,
					 struct d_binary *binary)
{
	vector_each(instruction, &code->instructions) {
		const struct symbol *part =
			instruction->kind == INSTRUCTION_JUMP && instruction->target
				? d_function_at(binary, instruction->target)
				: NULL;

		if (d_is_cold(part))
			return part;
	}
	return NULL;
}

/* False if a jump leads into the middle of what was taken for an instruction. */
static bool mark_reachable(const struct d_function_code *code, const struct symbol *function,
			   size_t own_count, bool *is_reached)
{
	const instruction_vector *all = &code->instructions;
	CLEANUP(map_deinit) struct map by_address = { 0 };
	LOCAL_VECTOR(size_t, pending);

	vector_each(instruction, all)
		map_put(&by_address, instruction->address, instruction);
	vector_push(&pending, 0);
	while (pending.count) {
		for (size_t i = pending.items[--pending.count]; i < all->count && !is_reached[i];
		     i++) {
			const struct instruction *at = &all->items[i];
			const struct instruction *target = map_get(&by_address, at->target);

			is_reached[i] = true;
			if (target)
				vector_push(&pending, (size_t)(target - all->items));
			else if (code->is_whole && at->target - function->address < function->size)
				return false;
			if (!probe_point_falls_through(at) || i + 1 == own_count)
				break;
		}
	}
	return true;
}

static bool looks_compiled(const struct d_function_code *code, struct d_binary *binary,
			   const struct symbol *function, const bool *is_reached)
{
	struct cfi_function description;
	bool may_hide_labels = false;

	vector_each(at, &code->instructions)
		may_hide_labels |= is_reached[at - code->instructions.items] &&
				   (at->kind == INSTRUCTION_CALL ||
				    (at->kind == INSTRUCTION_JUMP && !at->target));
	return binary->is_go || (may_hide_labels && code->is_whole &&
				 cfi_table_find(&binary->cfi, function->address, &description));
}

void d_function_code_init(struct d_function_code *code, struct d_binary *binary,
			  const struct symbol *function)
{
	*code = (struct d_function_code){ 0 };
	code->is_whole = decode(code, binary, function);
	const struct symbol *cold_part = code->is_whole ? cold_part_of(code, binary) : NULL;
	size_t own_count = code->instructions.count;
	size_t kept = 0;

	if (cold_part)
		code->is_whole = decode(code, binary, cold_part);
	AUTO_FREE bool *is_reached = NEW_ARRAY(bool, code->instructions.count + 1);

	if (!mark_reachable(code, function, own_count, is_reached)) {
		code->instructions.count = code->is_whole = false;
		return;
	}
	bool is_compiled = looks_compiled(code, binary, function, is_reached);

	vector_each(at, &code->instructions) {
		bool is_sure = is_reached[at - code->instructions.items];

		code->has_hidden_labels |= !is_sure && !probe_point_is_padding(at);
		if (is_sure || is_compiled)
			code->instructions.items[kept++] = *at;
	}
	code->instructions.count = kept;
}

void d_function_code_deinit(struct d_function_code *code)
{
	vector_deinit(&code->instructions);
	arena_deinit(&code->arena);
}
