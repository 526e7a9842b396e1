/*
 * The pid provider: uprobes on a function's entry, its returns, and any of its instructions.
 *
 * The kernel's uretprobes replace the return address, which crashes a runtime that moves stacks and
 * ends a C++ program when it throws. Any process may load such code later, so Sonde always probes
 * the instructions that leave the function instead, and follows a tail call as tail_calls.c says.
 */
#include <inttypes.h>

#include "arch/probe_points.h"
#include "base/text.h"
#include "dtrace/providers/process.h"

struct function {
	struct d_search *search;
	struct d_binary *binary;
	const struct symbol *symbol;
	const char *provider;
	const char *name;
	struct d_function_code code;
};

static void function_deinit(struct function *function)
{
	d_function_code_deinit(&function->code);
}

static void leave_out(struct function *function, const char *reason)
{
	function->search->obstacle = reason;
	d_warn(function->search->script, function->name, reason);
}

static void add_point(struct function *function, const char *name, struct d_point *point)
{
	point->binary = function->binary;
	if (probe_point_is_safe(elf_file_bytes_at(function->binary->file, point->address)))
		d_accept_point(function->search, function->provider, function->name, name, point);
	else
		leave_out(function,
			  "the kernel cannot probe that instruction safely; probe a later offset");
}

/* Where stacks can move, the stack pointer says nothing about a call's depth. */
static struct operand frame_of(const struct function *function)
{
	return function->binary->convention->stacks.can_move ? (struct operand){ 0 }
							     : operand_of_stack_pointer();
}

static struct d_point point_with_arguments(const struct function *function, uint64_t address)
{
	struct d_point point = { .address = address, .argument_count = D_ARGUMENT_COUNT };

	for (unsigned i = 0; i < D_ARGUMENT_COUNT; i++)
		point.operands[i] = operand_of_argument(function->binary->convention, i);
	return point;
}

static void add_entry(struct function *function)
{
	const instruction_vector *instructions = &function->code.instructions;
	struct d_point point = point_with_arguments(function, function->symbol->address);

	if (instructions->count)
		point.address = d_entry_address(function->binary, &function->code);
	vector_each(jump, instructions) {
		if (jump->kind == INSTRUCTION_JUMP && jump->target == point.address)
			d_warn(function->search->script, function->name,
			       "it starts with a loop, so entry fires in each round; count its "
			       "returns");
	}
	point.operands[D_ARGUMENT_COUNT] = frame_of(function);
	point.exit.step.role = D_ROLE_ENTRY;
	point.exit.step.stacks = function->binary->convention->stacks;
	add_point(function, "entry", &point);
}

static void add_returns(struct function *function)
{
	CLEANUP(free_pointer_at) d_exits exits = { 0 };

	d_list_exits(function->binary, &function->code, &exits);
	vector_each(exit, &exits) {
		struct d_point point = { .address = exit->address,
					 .argument_count = 2,
					 .function = function->symbol->address,
					 .exit = *exit };

		point.operands[0].value = (int64_t)(point.address - function->symbol->address);
		point.operands[1] = operand_of_result();
		point.operands[D_ARGUMENT_COUNT] = frame_of(function);
		if (exit->kind == D_EXIT_TAIL_CALL)
			point.exit.step.role = D_ROLE_TAIL_CALL;
		if (exit->kind != D_EXIT_UNSURE)
			add_point(function, "return", &point);
		else
			d_warn(function->search->script, function->name,
			       "it has a jump that may or may not leave it, and no return fires "
			       "there; probe its caller");
	}
}

static void add_offsets(struct function *function)
{
	vector_each(instruction, &function->code.instructions) {
		AUTO_FREE char *name =
			string_format("%" PRIx64, instruction->address - function->symbol->address);
		struct d_point point = point_with_arguments(function, instruction->address);

		if (instruction->address - function->symbol->address < function->symbol->size &&
		    d_field_matches(function->search, D_PROBE, name))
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
	/*
	 * As in DTrace, a wildcard name means every instruction, but only of a function that is
	 * named.
	 */
	bool wants_offsets = *pattern && !strpbrk(pattern, "*?[") &&
			     !TEXT_IS_ANY(search->patterns[D_PROBE], "entry", "return");
	struct span bytes = elf_file_bytes_at(binary->file, symbol->address);

	bytes.size = MIN(bytes.size, symbol->size);
	if (wants_returns || wants_offsets || binary->convention->stacks.can_move ||
	    probe_point_may_loop_to_start(bytes))
		d_function_code_init(&function.code, binary, symbol);
	if (d_field_matches(search, D_PROBE, "entry"))
		add_entry(&function);
	if (wants_offsets)
		add_offsets(&function);
	if (wants_returns && function.code.is_whole)
		add_returns(&function);
	else if (wants_returns)
		leave_out(&function, "Sonde cannot decode all of that function, so a return probe "
				     "could break it; probe its caller");
}

/* Of several names for one address, the first that matches is taken, so no call is counted twice.
 */
void d_offer_functions(struct d_search *search, struct d_binary *binary, const char *provider)
{
	uint64_t taken = 0;

	vector_each(symbol, d_functions_of(binary)) {
		if (search->guesses)
			d_guess_offer(&search->guesses[D_FUNCTION_NAME], symbol->name);
		if (search->guesses || symbol->address == taken || d_is_cold(symbol) ||
		    !d_function_matches(search, symbol))
			continue;
		if (symbol->is_resolver) {
			search->obstacle = "the loader chooses one of several functions for that "
					   "name; probe those, with a pattern such as __strlen_*";
			if (!strpbrk(search->patterns[D_FUNCTION_NAME], "*?[") &&
			    *search->patterns[D_FUNCTION_NAME])
				d_warn(search->script, search->patterns[D_FUNCTION_NAME],
				       search->obstacle);
			continue;
		}
		taken = symbol->address;
		offer_function(search, binary, symbol, provider);
	}
}
