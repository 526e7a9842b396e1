/*
 * A uprobe ruins whatever is not the start of an instruction, and assembly that people write keeps
 * tables inside its functions. So code counts only if a path from the entry leads to it, or if the
 * function looks like a compiler's, which has no data but has switch cases and exception handlers.
 */
#include "dtrace/providers/function_code.h"

#include "arch/decoder.h"
#include "arch/probe_points.h"
#include "base/cursor.h"
#include "symbols/dwarf/cfi_row.h"

/* Appends as many instructions as the disassembler understands. */
static bool decode(struct d_function_code *code, struct d_binary *binary, const struct symbol *part)
{
	struct span bytes = elf_file_bytes_at(binary->file, part->address);
	size_t first = code->instructions.count;

	bytes.size = MIN(bytes.size, part->size);
	disassemble(binary->file->abi, SYNTAX_ATT, bytes, part->address, &code->arena,
		    &code->instructions);
	for (size_t i = first; i < code->instructions.count; i++) {
		if (code->instructions.items[i].kind == INSTRUCTION_UNKNOWN) {
			code->instructions.count = i;
			return false;
		}
	}
	return part->size;
}

bool d_has_no_frame(struct d_binary *binary, uint64_t address, bool if_unknown)
{
	const struct abi *abi = binary->file->abi;
	struct cfi_function description;
	struct cfi_row row;

	if (!cfi_table_find(&binary->cfi, address, &description) ||
	    !cfi_row_at(&description, address, &row))
		return if_unknown;
	return row.cfa.kind == CFI_IS_REGISTER && row.cfa.source == abi->stack_pointer &&
	       row.cfa.offset == abi->word_size;
}

static bool jumps_inside(const struct d_binary *binary, const struct symbol *from,
			 const struct symbol *function)
{
	struct code_point point = elf_file_code_at(binary->file, from->address);

	while (point.address - from->address < from->size && point.offset < point.code.size) {
		struct operation operation = decode_operation(binary->file->abi, point);

		if ((operation.kind == OPERATION_JUMP || operation.kind == OPERATION_BRANCH) &&
		    operation.target > function->address &&
		    operation.target - function->address < function->size)
			return true;
		point = code_point_after(point, operation.size);
	}
	return false;
}

/* In a stripped file a .cold part has no name, but it shares the function's frame or jumps back. */
static struct symbol cold_part_of(const struct d_function_code *code, struct d_binary *binary)
{
	vector_each(jump, &code->instructions) {
		if (jump->kind != INSTRUCTION_JUMP || !jump->target ||
		    d_code_holds(code, jump->target))
			continue;
		struct symbol part = d_code_at(binary, jump->target);

		if (part.name ? d_is_cold(&part)
			      : part.size && (!d_has_no_frame(binary, jump->address, true) ||
					      jumps_inside(binary, &part, &code->parts[0])))
			return part;
	}
	return (struct symbol){ 0 };
}

/* False if a jump leads into the middle of what was taken for an instruction. */
static bool mark_reachable(const struct d_function_code *code, const struct symbol *function,
			   size_t own_count, bool *is_reached)
{
	const instruction_vector *all = &code->instructions;
	CLEANUP(map_deinit) struct map by_address = { 0 };
	LOCAL_VECTOR(size_t, pending);

	vector_each(instruction, all) {
		map_put(&by_address, instruction->address, instruction);
		if (probe_point_is_locked(instruction))
			map_put(&by_address, instruction->address + 1, instruction);
	}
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
	return binary->convention->stacks.can_move ||
	       (may_hide_labels && code->is_whole &&
		cfi_table_find(&binary->cfi, function->address, &description));
}

void d_function_code_init(struct d_function_code *code, struct d_binary *binary,
			  const struct symbol *function)
{
	*code = (struct d_function_code){ .parts = { *function } };
	code->is_whole = decode(code, binary, function);
	if (code->is_whole)
		code->parts[1] = cold_part_of(code, binary);
	size_t own_count = code->instructions.count;
	size_t kept = 0;

	if (code->parts[1].size)
		code->is_whole = decode(code, binary, &code->parts[1]);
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
	code->lacks_labels = code->has_hidden_labels && !is_compiled;
}

void d_function_code_deinit(struct d_function_code *code)
{
	vector_deinit(&code->instructions);
	arena_deinit(&code->arena);
}

bool d_code_holds(const struct d_function_code *code, uint64_t address)
{
	return address - code->parts[0].address < code->parts[0].size ||
	       address - code->parts[1].address < code->parts[1].size;
}

/* A jump table is read as offsets from its start, and as pointers, while those lead to the code. */
static void add_table(const struct d_binary *binary, const struct d_function_code *code,
		      uint64_t table, struct map *labels)
{
	for (size_t size = sizeof(int32_t); size <= sizeof(uint64_t); size *= 2) {
		struct cursor entries = cursor_at(elf_file_bytes_at(binary->file, table), 0);
		uint64_t base = size == sizeof(int32_t) ? table : 0;

		for (uint64_t label;
		     d_code_holds(code, label = base + (uint64_t)cursor_signed(&entries, size)) &&
		     !entries.failed;)
			map_put(labels, label, labels);
	}
}

void d_list_labels(const struct d_binary *binary, const struct d_function_code *code,
		   struct map *labels)
{
	bool has_computed_jump = false;

	vector_each(at, &code->instructions)
		has_computed_jump |= at->kind == INSTRUCTION_JUMP && !at->target;
	vector_each(at, &code->instructions) {
		if (at->kind == INSTRUCTION_JUMP && at->target)
			map_put(labels, at->target, labels);
		if (!has_computed_jump)
			continue;
		struct operation operation = decode_operation(
			binary->file->abi, elf_file_code_at(binary->file, at->address));
		uint64_t named = operation.kind == OPERATION_ADDRESS ? operation.target
								     : (uint32_t)operation.constant;

		if (d_code_holds(code, named))
			map_put(labels, named, labels);
		else if (named)
			add_table(binary, code, named, labels);
	}
}

uint64_t d_entry_address(const struct d_binary *binary, const struct d_function_code *code)
{
	const instruction_vector *all = &code->instructions;

	return binary->convention->stacks.can_move && all->count
		       ? all->items[probe_point_past_stack_check(all->items, all->count)].address
		       : code->parts[0].address;
}
