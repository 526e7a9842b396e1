/*
 * A function's entry, its returns, and any of its instructions.
 *
 * The kernel's return probes replace the return address, which crashes Go when it moves a stack and
 * ends a C++ program when it throws. Any process may load such code later, so Sonde always probes
 * the instructions that leave the function instead.
 */
#include <inttypes.h>

#include "arch/probe_points.h"
#include "base/text.h"
#include "dtrace/providers/process.h"
#include "symbols/cfi_row.h"

struct function {
	struct d_search *search;
	struct d_binary *binary;
	const struct symbol *symbol;
	const char *provider;
	const char *name;
	struct arena arena;
	instruction_vector instructions;
};

static void function_deinit(struct function *function)
{
	vector_deinit(&function->instructions);
	arena_deinit(&function->arena);
}

/* Appends them. A breakpoint inside an instruction would ruin it, so each has to be understood. */
static bool decode(struct function *function, const struct symbol *part)
{
	struct span code = elf_file_bytes_at(function->binary->file, part->address);
	size_t first = function->instructions.count;

	code.size = MIN(code.size, part->size);
	disassemble(function->binary->file->abi, code, part->address, &function->arena,
		    &function->instructions);
	for (size_t i = first; i < function->instructions.count; i++) {
		if (function->instructions.items[i].kind == INSTRUCTION_UNKNOWN) {
			function->instructions.count = i;
			return false;
		}
	}
	return true;
}

static void add_point(struct function *function, const char *name, struct d_point *point)
{
	point->binary = function->binary;
	if (probe_point_is_safe(elf_file_bytes_at(function->binary->file, point->address)))
		d_accept_point(function->search, function->provider, function->name, name, point);
	else
		function->search->obstacle =
			"the kernel cannot probe that instruction safely; probe a later offset";
}

/* Go moves its stacks, so there the stack pointer says nothing about a call's depth. */
static struct operand frame_of(const struct function *function)
{
	return function->binary->is_go ? (struct operand){ 0 } : operand_of_stack_pointer();
}

static struct d_point point_with_arguments(const struct function *function, uint64_t address)
{
	struct d_point point = { .address = address, .argument_count = D_ARGUMENT_COUNT };

	for (unsigned i = 0; i < D_ARGUMENT_COUNT; i++)
		point.operands[i] = operand_of_argument(
			function->binary->is_go ? CONVENTION_GO : CONVENTION_C, i);
	return point;
}

static void add_entry(struct function *function)
{
	const instruction_vector *instructions = &function->instructions;
	struct d_point point = point_with_arguments(function, function->symbol->address);

	if (function->binary->is_go && instructions->count)
		point.address = instructions
					->items[probe_point_past_stack_check(instructions->items,
									     instructions->count)]
					.address;
	point.operands[D_ARGUMENT_COUNT] = frame_of(function);
	add_point(function, "entry", &point);
}

static bool is_cold(const struct symbol *symbol)
{
	return symbol && strstr(symbol->name, ".cold");
}

/* Whether the return address is on top of the stack, as far as the unwind tables say. */
static bool has_no_frame(struct d_binary *binary, uint64_t address, bool if_unknown)
{
	const struct abi *abi = binary->file->abi;
	struct cfi_function description;
	struct cfi_row row;

	if (!cfi_table_find(&binary->cfi, address, &description) ||
	    !cfi_row_at(&description, address, &row))
		return if_unknown;
	return row.frame_address.recipe == CFI_IS_REGISTER &&
	       row.frame_address.source == abi->stack_pointer &&
	       row.frame_address.offset == abi->word_size;
}

/* A jump leaves if it is a tail call. */
static bool leaves(struct function *function, size_t index)
{
	const struct instruction *instruction = &function->instructions.items[index];
	uint64_t target = instruction->target;

	if (instruction->kind != INSTRUCTION_JUMP || !probe_point_always_jumps(instruction))
		return instruction->kind == INSTRUCTION_RETURN;
	if (!target)
		return !function->binary->is_go &&
		       !probe_point_is_switch(function->instructions.items, index) &&
		       has_no_frame(function->binary, instruction->address, false);
	return target - function->symbol->address >= function->symbol->size &&
	       !is_cold(d_function_at(function->binary, target)) &&
	       has_no_frame(function->binary, instruction->address, true);
}

/* The compiler moves unlikely code out to NAME.cold, which the function jumps to. */
static bool decode_cold_part(struct function *function)
{
	vector_each(instruction, &function->instructions) {
		const struct symbol *part =
			instruction->kind == INSTRUCTION_JUMP && instruction->target
				? d_function_at(function->binary, instruction->target)
				: NULL;

		if (is_cold(part))
			return decode(function, part);
	}
	return true;
}

static void add_returns(struct function *function)
{
	for (size_t i = 0; i < function->instructions.count; i++) {
		struct d_point point = { .address = function->instructions.items[i].address,
					 .argument_count = 2 };

		point.operands[0].value = (int64_t)(point.address - function->symbol->address);
		point.operands[1] = operand_of_result();
		point.operands[D_ARGUMENT_COUNT] = frame_of(function);
		if (leaves(function, i))
			add_point(function, "return", &point);
	}
}

static void add_offsets(struct function *function)
{
	vector_each(instruction, &function->instructions) {
		AUTO_FREE char *name =
			string_format("%" PRIx64, instruction->address - function->symbol->address);
		struct d_point point = point_with_arguments(function, instruction->address);

		if (d_field_matches(function->search, D_PROBE, name))
			add_point(function, name, &point);
	}
}

static void offer_function(struct d_search *search, struct d_binary *binary,
			   const struct symbol *symbol, const char *provider)
{
	CLEANUP(function_deinit)
	struct function function = { search, binary, symbol, provider,
				     .name = d_function_name(search->script, symbol) };
	const char *pattern = search->patterns[D_FUNCTION_NAME];
	bool wants_returns = d_field_matches(search, D_PROBE, "return");
	/* As in DTrace, an open name means every instruction, but only of a function that is named.
	 */
	bool wants_offsets = *pattern && !strpbrk(pattern, "*?[") &&
			     !TEXT_IS_ANY(search->patterns[D_PROBE], "entry", "return");
	bool is_understood =
		(wants_returns || wants_offsets || binary->is_go) && decode(&function, symbol);

	if (d_field_matches(search, D_PROBE, "entry"))
		add_entry(&function);
	if (wants_offsets)
		add_offsets(&function);
	if (wants_returns && is_understood && decode_cold_part(&function))
		add_returns(&function);
	else if (wants_returns)
		search->obstacle = "Sonde cannot decode all of that function, so a return probe "
				   "could break it; probe its caller";
}

/* Of several names for one address, the first that matches is taken, so no call is counted twice.
 */
void d_offer_functions(struct d_search *search, struct d_binary *binary, const char *provider)
{
	uint64_t taken = 0;

	vector_each(symbol, d_functions_of(binary)) {
		if (search->guesses)
			d_guess_offer(&search->guesses[D_FUNCTION_NAME], symbol->name);
		if (search->guesses || symbol->address == taken || is_cold(symbol) ||
		    !d_function_matches(search, symbol))
			continue;
		if (symbol->is_resolver) {
			search->obstacle = "the loader chooses one of several functions for that "
					   "name; probe those, with a pattern such as __strlen_*";
			continue;
		}
		taken = symbol->address;
		offer_function(search, binary, symbol, provider);
	}
}
