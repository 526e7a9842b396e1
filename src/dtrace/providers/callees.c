/*
 * Finds the functions that a tail call may lead to, and probes their exits.
 *
 * Which definition of a name the dynamic linker binds, and which variant an IFUNC's resolver picks,
 * is not worked out. All are probed: a breakpoint in one that is not used never fires.
 */
#include "arch/decoder.h"
#include "arch/probe_points.h"
#include "dtrace/providers/tail_calls.h"

struct callee;

struct jump {
	struct d_exit exit;
	VECTOR(struct callee *) targets; /* empty if any is unknown */
	bool has_ifunc;
};

struct callee {
	struct d_binary *binary;
	uint64_t
		arrival; /* the instruction that starts each call; 0 if only its exits are probed */
	VECTOR(struct jump) exits;
	VECTOR(uint64_t) addresses; /* of its instructions, if it calls nothing */
	bool is_followable;
	bool is_resolved; /* its exits have their targets */
	bool is_followed;
	uint64_t search_number; /* of the last search that came by */
};

typedef VECTOR(struct callee *) callee_vector;

static bool is_safe(const struct d_binary *binary, uint64_t address)
{
	return probe_point_is_safe(elf_file_bytes_at(binary->file, address));
}

/* Whether the function may return by other means than the exits that its code shows. */
static bool hides_exits(struct d_binary *binary, const struct d_function_code *code,
			const struct instruction *at)
{
	/* A call of its own label makes a retpoline. */
	if (at->kind == INSTRUCTION_CALL)
		return at->target != code->parts[0].address && d_code_holds(code, at->target);
	if (at->kind != INSTRUCTION_JUMP)
		return !binary->convention->stacks.can_move && probe_point_switches_stack(at);
	if (!at->target)
		return code->lacks_labels;
	return !d_code_holds(code, at->target) && (d_is_cold(d_function_at(binary, at->target)) ||
						   !d_has_no_frame(binary, at->address, true));
}

/* Whether a frame may be left by an exception, by thread cancellation or by a switch of stacks. */
static bool may_abandon_frame(const struct d_binary *binary, const struct instruction *at)
{
	return at->kind == INSTRUCTION_CALL || probe_point_is_system_call(at) ||
	       (binary->convention->stacks.can_move && probe_point_switches_stack(at));
}

static bool read_code(struct d_script *script, struct callee *callee,
		      const struct d_function_code *code)
{
	uint64_t start = d_entry_address(callee->binary, code);
	bool can_probe_start = is_safe(callee->binary, start);
	bool is_leaf = true;

	vector_each(at, &code->instructions) {
		if (hides_exits(callee->binary, code, at))
			return false;
		can_probe_start &= at->kind != INSTRUCTION_JUMP || at->target != start;
		is_leaf &= !may_abandon_frame(callee->binary, at);
	}
	/* Even a leaf may be abandoned, by a signal handler that calls siglongjmp(). */
	callee->arrival = can_probe_start ? start : 0;
	if (!is_leaf)
		return can_probe_start;
	vector_each(at, &code->instructions)
		d_push(script, &callee->addresses, at->address);
	return true;
}

static bool read_exits(struct d_script *script, struct callee *callee,
		       const struct d_function_code *code)
{
	CLEANUP(free_pointer_at) d_exits exits = { 0 };

	d_list_exits(callee->binary, code, &exits);
	vector_each(exit, &exits) {
		if (exit->address == callee->arrival && callee->addresses.count)
			callee->arrival = 0;
	}
	vector_each(exit, &exits) {
		if (exit->kind == D_EXIT_UNSURE || !is_safe(callee->binary, exit->address))
			return false;
		exit->step.is_arrival = !callee->arrival;
		d_push(script, &callee->exits, { .exit = *exit });
	}
	return true;
}

/* NULL if a jump to that address cannot be followed. */
static struct callee *callee_at(struct d_tail_calls *calls, struct d_binary *binary,
				uint64_t address)
{
	struct symbol function = d_code_at(binary, address);
	uint64_t key = d_place_key(binary, function.address);
	struct callee *callee = map_get(&calls->callees, key);

	if (!function.size)
		return NULL;
	if (!callee) {
		CLEANUP(d_function_code_deinit) struct d_function_code code;

		d_function_code_init(&code, binary, &function);
		callee = D_NEW(calls->script, struct callee, .binary = binary);
		callee->is_followable = code.is_whole && read_code(calls->script, callee, &code) &&
					read_exits(calls->script, callee, &code);
		map_put(&calls->callees, key, callee);
	}
	/* Assembly that people write also jumps into the middle of a function. */
	bool may_start_there = address == function.address;

	vector_each(own, &callee->addresses)
		may_start_there |= *own == address;
	return callee->is_followable && may_start_there ? callee : NULL;
}

static bool add_target(struct d_tail_calls *calls, struct jump *jump, struct d_binary *binary,
		       uint64_t address)
{
	struct callee *callee = callee_at(calls, binary, address);

	if (callee)
		d_push(calls->script, &jump->targets, callee);
	return callee;
}

/* An IFUNC resolver that calls nothing can only return an address that its own code holds. */
static bool add_variants(struct d_tail_calls *calls, struct jump *jump, struct d_binary *binary,
			 uint64_t resolver)
{
	struct symbol function = d_code_at(binary, resolver);
	struct code_point point = elf_file_code_at(binary->file, resolver);
	size_t known = jump->targets.count;

	jump->has_ifunc = true;
	while (point.address - function.address < function.size) {
		struct operation operation = decode_operation(binary->file->abi, point);
		bool is_jump =
			operation.kind == OPERATION_JUMP || operation.kind == OPERATION_BRANCH;

		if (operation.kind == OPERATION_CALL || operation.kind == OPERATION_INVALID ||
		    (is_jump && operation.target - function.address >= function.size))
			return false;
		if (operation.kind == OPERATION_ADDRESS &&
		    elf_file_section_at(binary->file, operation.target) &&
		    !add_target(calls, jump, binary, operation.target))
			return false;
		point = code_point_after(point, operation.size);
	}
	return jump->targets.count > known;
}

static bool add_definitions(struct d_tail_calls *calls, struct jump *jump, int32_t pid,
			    const char *name)
{
	vector_each(binary, &calls->script->binaries) {
		if ((*binary)->pid != pid)
			continue;
		vector_each(symbol, d_exports_of(*binary)) {
			if (!strcmp(symbol->name, name) &&
			    !(symbol->is_resolver ? add_variants : add_target)(calls, jump, *binary,
									       symbol->address))
				return false;
		}
	}
	return true;
}

static void resolve(struct d_tail_calls *calls, struct d_binary *binary, struct jump *jump)
{
	const struct got_slot *slot =
		jump->exit.slot ? vector_floor(d_slots_of(binary), jump->exit.slot) : NULL;
	bool is_known = false;

	if (jump->exit.target)
		is_known = add_target(calls, jump, binary, jump->exit.target);
	else if (slot && slot->address == jump->exit.slot && !slot->is_variable)
		is_known = slot->name ? add_definitions(calls, jump, binary->pid, slot->name)
				      : add_variants(calls, jump, binary, slot->resolver);
	if (!is_known)
		jump->targets.count = 0;
}

/* Lists the functions that the jump leads to, each once. */
static void search(struct d_tail_calls *calls, const struct jump *first, callee_vector *found)
{
	LOCAL_VECTOR(const struct jump *, pending);

	calls->search_number++;
	vector_push(&pending, first);
	while (pending.count) {
		const struct jump *jump = pending.items[--pending.count];

		vector_each(target, &jump->targets) {
			struct callee *callee = *target;

			if (callee->search_number == calls->search_number)
				continue;
			callee->search_number = calls->search_number;
			vector_push(found, callee);
			vector_each(next, &callee->exits) {
				if (!callee->is_resolved)
					resolve(calls, callee->binary, next);
				vector_push(&pending, next);
			}
			callee->is_resolved = true;
		}
	}
}

struct d_reach d_explore_callees(struct d_tail_calls *calls, struct d_binary *binary,
				 const struct d_exit *exit)
{
	CLEANUP(free_pointer_at) callee_vector found = { 0 };
	struct jump first = { .exit = *exit };

	resolve(calls, binary, &first);
	search(calls, &first, &found);
	struct d_reach reach = { !first.targets.count, first.has_ifunc };

	vector_each(callee, &found) {
		vector_each(jump, &(*callee)->exits) {
			reach.has_unknown |=
				jump->exit.kind != D_EXIT_RETURN && !jump->targets.count;
			reach.has_ifunc |= jump->has_ifunc;
		}
	}
	return reach;
}

static void follow(struct d_tail_calls *calls, struct callee *callee)
{
	callee->is_followed = true;
	if (callee->arrival)
		d_add_helper(calls, callee->binary, callee->arrival, D_ROLE_ARRIVE,
			     (struct d_tail_call_step){ .is_arrival = true });
	vector_each(jump, &callee->exits) {
		if (jump->exit.kind != D_EXIT_RETURN)
			d_add_helper(calls, callee->binary, jump->exit.address, D_ROLE_PASS,
				     jump->exit.step);
		if (!jump->targets.count)
			d_add_helper(calls, callee->binary, jump->exit.address,
				     jump->exit.kind == D_EXIT_RETURN ? D_ROLE_RETURN : D_ROLE_LOSE,
				     jump->exit.step);
	}
}

bool d_follow_callees(struct d_tail_calls *calls, struct d_binary *binary,
		      const struct d_exit *exit)
{
	CLEANUP(free_pointer_at) callee_vector found = { 0 };
	struct jump first = { .exit = *exit };

	resolve(calls, binary, &first);
	search(calls, &first, &found);
	vector_each(callee, &found) {
		if (!(*callee)->is_followed)
			follow(calls, *callee);
	}
	return first.targets.count;
}
