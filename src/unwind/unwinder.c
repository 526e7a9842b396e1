/*
 * The unwinder repeats one step: find the unwind rule for the current address, and use it to turn
 * the registers into the caller's. It reads only the copied stack and the mapped files.
 *
 * A stack is whole only if unwinding reaches a frame that is known to be the outermost. Every other
 * ending is a cut, with its reason. A caller outside executable memory is never shown: it is what
 * a wrong guess produces.
 */
#include "unwind/unwinder.h"

#include "unwind/dwarf_expression.h"
#include "unwind/runtime.h"

/* The stack pointer may fail to rise this often: at signal frames and switches between stacks. */
#define SWITCH_LIMIT 32
/* In frames. */
#define DEPTH_LIMIT (1U << 18)
/* In bytes. A frame pointer further above the stack pointer is taken for some other value. */
#define FRAME_SIZE_LIMIT (256 * KIB)
#define STUB_WORD_LIMIT 3
/* A call to an address at most this far back is taken for the call of the current function. */
#define LEAF_SIZE_LIMIT (4 * KIB)
#define FUNCTION_SIZE_LIMIT (64 * KIB)
#define FRAME_SEARCH_LIMIT (4 * KIB)

static bool apply_rule(struct unwind_state *state, const struct cfi_rule *cfi, const uint64_t *cfa,
		       uint64_t *value)
{
	switch (cfi->kind) {
	case CFI_AT_OFFSET:
		return cfa && unwind_read_word(state, *cfa + (uint64_t)cfi->offset, value);
	case CFI_UNDEFINED:
		return false;
	case CFI_IS_OFFSET:
		*value = cfa ? *cfa + (uint64_t)cfi->offset : 0;
		return true;
	case CFI_IS_REGISTER:
		*value = state->registers.values[cfi->source] + (uint64_t)cfi->offset;
		return true;
	default:
		return dwarf_expression_evaluate(cursor_over(cfi->expression, cfi->expression_size),
						 &state->registers, &state->stack, cfa, value) &&
		       (cfi->kind == CFI_IS_EXPRESSION || unwind_read_word(state, *value, value));
	}
}

static enum unwind_step follow_rules(struct unwind_state *state, const struct unwind_rule *rule)
{
	uint64_t values[REGISTER_COUNT];
	uint64_t cfa;

	/* Nearly all rules are register+offset or offset(N), which are handled inline. */
	if (rule->cfa.kind == CFI_IS_REGISTER)
		cfa = state->registers.values[rule->cfa.source] + (uint64_t)rule->cfa.offset;
	else if (!apply_rule(state, &rule->cfa, NULL, &cfa))
		return STEP_UNREADABLE;
	for (size_t i = 0; i < rule->rule_count; i++) {
		const struct cfi_rule *cfi = &rule->rules[i];

		if (cfi->kind == CFI_AT_OFFSET
			    ? unwind_read_word(state, cfa + (uint64_t)cfi->offset, &values[i])
			    : apply_rule(state, cfi, &cfa, &values[i]))
			continue;
		if (cfi->target == state->abi->program_counter)
			return STEP_UNREADABLE;
		/*
		 * An epilogue's CFI still has a register on the stack after it was popped, so the
		 * register's current value is right. Inferred rules are exact: the register is
		 * lost, and 0 leads nowhere.
		 */
		values[i] =
			rule->kind == UNWIND_INFERRED ? 0 : state->registers.values[cfi->target];
	}
	state->registers.values[state->abi->stack_pointer] = cfa;
	for (size_t i = 0; i < rule->rule_count; i++)
		state->registers.values[rule->rules[i].target] = values[i];
	return STEP_TAKEN;
}

enum unwind_step unwind_follow_rules(struct unwind_state *state, const struct unwind_rule *rule)
{
	return follow_rules(state, rule);
}

static enum unwind_step follow_frame_pointer(struct unwind_state *state)
{
	uint64_t *frame = &state->registers.values[state->abi->frame_pointer];
	uint64_t sp = registers_sp(&state->registers);
	uint64_t word_size = state->abi->word_size;
	uint64_t caller_frame;
	uint64_t caller_pc;

	if (*frame % word_size)
		return STEP_LOST;
	if (!unwind_read_word(state, *frame, &caller_frame) ||
	    !unwind_read_word(state, *frame + word_size, &caller_pc))
		return *frame > sp && *frame - sp < FRAME_SIZE_LIMIT && state->stack.shortfall
			       ? STEP_UNREADABLE
			       : STEP_LOST;
	unwind_move_to(state, caller_pc, *frame + 2 * word_size);
	*frame = caller_frame;
	return STEP_GUESSED;
}

struct code_point unwind_code_at(struct unwind_state *state, uint64_t address)
{
	const struct mapping *mapping = address_space_find(state->subject.space, address);

	if (!mapping || !mapping->binary || !mapping->binary->file)
		return (struct code_point){ .address = address };
	struct code_point point = elf_file_code_at(mapping->binary->file, address + mapping->shift);

	point.address = address;
	return point;
}

/* Returns the file that has an FDE for `address`, or NULL. */
static const struct elf_file *find_function(struct unwind_state *state, uint64_t address,
					    struct cfi_function *function)
{
	const struct mapping *mapping = address_space_find(state->subject.space, address);

	if (!mapping || !mapping->binary || !mapping->binary->file ||
	    !cfi_table_find(&mapping->binary->tables.cfi, address + mapping->shift, function))
		return NULL;
	return mapping->binary->file;
}

/* The known or estimated size of the function at `start`; 0 if `pc` may lie in it. */
static uint64_t size_of_other_function(struct unwind_state *state, uint64_t start, uint64_t pc)
{
	struct cfi_function function;

	if (find_function(state, start, &function))
		return pc - start < function.size ? 0 : function.size;
	return pc - start < FUNCTION_SIZE_LIMIT ? 0 : MIN(pc - start, LEAF_SIZE_LIMIT);
}

/*
 * Code that keeps no frame pointer leaves an outer function's in the register, and following that
 * would skip the calls in between. The caller then turns out to have called another function, whose
 * own return address is still on the stack. After a tail call it is not.
 */
static enum unwind_step follow_checked_frame_pointer(struct unwind_state *state)
{
	uint64_t pc = registers_pc(&state->registers);
	uint64_t slot = registers_sp(&state->registers);
	uint64_t frame = state->registers.values[state->abi->frame_pointer];
	enum unwind_step result = follow_frame_pointer(state);
	uint64_t callee;
	uint64_t target;
	uint64_t word;

	if (result != STEP_GUESSED ||
	    !code_follows_call(unwind_code_at(state, registers_pc(&state->registers)), &callee) ||
	    !callee)
		return result;
	uint64_t size = size_of_other_function(state, callee, pc);

	for (slot = frame - MIN(frame - slot, FRAME_SEARCH_LIMIT); size && slot < frame;
	     slot += state->abi->word_size) {
		if (unwind_read_word(state, slot, &word) && word - callee - 1 < size &&
		    code_follows_call(unwind_code_at(state, word), &target))
			return STEP_LOST;
	}
	return result;
}

static enum unwind_step return_from_stub(struct unwind_state *state)
{
	uint64_t slot = registers_sp(&state->registers);
	uint64_t target;
	uint64_t word;

	for (int i = 0; i < STUB_WORD_LIMIT && unwind_read_word(state, slot, &word); i++) {
		slot += state->abi->word_size;
		if (code_follows_call(unwind_code_at(state, word), &target))
			return unwind_move_to(state, word, slot);
	}
	return follow_frame_pointer(state);
}

/* Compilers give a small leaf no frame even when they keep frame pointers. */
static enum unwind_step leave_bare_leaf(struct unwind_state *state, bool may_keep_frame_pointer)
{
	uint64_t sp = registers_sp(&state->registers);
	uint64_t target;
	uint64_t word;

	if (unwind_read_word(state, sp, &word) &&
	    code_follows_call(unwind_code_at(state, word), &target) &&
	    registers_pc(&state->registers) - target < LEAF_SIZE_LIMIT &&
	    !code_builds_frame(unwind_code_at(state, target)))
		return unwind_move_to(state, word, sp + state->abi->word_size);
	return may_keep_frame_pointer ? follow_checked_frame_pointer(state) : STEP_LOST;
}

/*
 * /proc/PID/syscall gives no frame pointer. The frame then ends at the nearest return address of a
 * direct call to its function.
 */
static void recover_frame_pointer(struct unwind_state *state)
{
	uint64_t pc = registers_pc(&state->registers);
	uint64_t sp = registers_sp(&state->registers);
	uint64_t callee;
	uint64_t word;

	for (uint64_t slot = sp;
	     slot - sp < FUNCTION_SIZE_LIMIT && unwind_read_word(state, slot, &word);
	     slot += state->abi->word_size) {
		if (code_follows_call(unwind_code_at(state, word), &callee) && callee &&
		    !size_of_other_function(state, callee, pc)) {
			state->registers.values[state->abi->frame_pointer] =
				slot - state->abi->word_size;
			return;
		}
	}
}

/*
 * A fibre's function returns into __start_context, whose CFI promises a caller that it does not
 * have. This reads code, so it is called only once unwinding has failed.
 */
static bool is_bottom_of_fibre(struct unwind_state *state, uint64_t pc)
{
	struct cfi_function function;
	const struct elf_file *file = find_function(state, pc, &function);

	return file && code_abandons_stack(elf_file_code_at(file, function.start));
}

/* Inferred rules count only if they lead to a return address. */
static enum unwind_step follow_inferred_rules(struct unwind_state *state,
					      const struct unwind_rule *rule)
{
	uint64_t target;

	if (follow_rules(state, rule) != STEP_TAKEN)
		return state->stack.shortfall ? STEP_UNREADABLE : STEP_LOST;
	uint64_t pc = registers_pc(&state->registers);
	const struct mapping *mapping = address_space_find(state->subject.space, pc);
	struct code_point point = unwind_code_at(state, pc);

	/* Generated code cannot be read. */
	if (code_follows_call(point, &target) || (mapping && !point.code.data) ||
	    code_shape_at(point) == SHAPE_SIGRETURN)
		return STEP_GUESSED;
	return is_bottom_of_fibre(state, pc) ? STEP_TAKEN : STEP_LOST;
}

static enum unwind_step leave_runtime_frame(struct unwind_state *state,
					    const struct unwind_rule *rule, bool is_innermost)
{
	const struct runtime_kind *runtime = runtime_kinds[rule->runtime];

	if (state->scratch_owner != runtime)
		memset(state->scratch, 0, sizeof(state->scratch));
	state->scratch_owner = runtime;
	return runtime->leave_frame(state, rule, is_innermost);
}

static enum unwind_step leave_generated(struct unwind_state *state)
{
	switch (state->generated) {
	case GENERATED_STEPPED:
		state->registers = state->caller;
		return STEP_GUESSED;
	case GENERATED_CALLED_NATIVELY:
		return return_from_stub(state);
	case GENERATED_UNREADABLE:
		return STEP_UNREADABLE;
	case GENERATED_LOST:
		return STEP_LOST_IN_RUNTIME;
	default:
		return follow_frame_pointer(state);
	}
}

static enum unwind_step step(struct unwind_state *state, const struct unwind_rule *rule,
			     enum unwind_step previous)
{
	bool is_innermost = previous == STEP_NONE_YET;

	if (state->registers.values[state->abi->frame_pointer] == REGISTER_UNKNOWN &&
	    rule->kind == UNWIND_CFI && rule->cfa.kind == CFI_IS_REGISTER &&
	    rule->cfa.source == state->abi->frame_pointer)
		recover_frame_pointer(state);
	switch (rule->kind) {
	case UNWIND_PLANTED:
		return previous == STEP_GUESSED ? STEP_LOST : STEP_NO_CALLER;
	case UNWIND_OUTERMOST:
		return STEP_NO_CALLER;
	case UNWIND_INFERRED:
		return follow_inferred_rules(state, rule);
	case UNWIND_UNKNOWN:
		return STEP_LOST;
	case UNWIND_FRAME_POINTER:
		return follow_checked_frame_pointer(state);
	case UNWIND_TRUSTED_FRAME:
		return follow_frame_pointer(state);
	case UNWIND_GENERATED:
		return leave_generated(state);
	case UNWIND_BARE_LEAF:
	case UNWIND_FRAMELESS_LEAF:
		return leave_bare_leaf(state, rule->kind == UNWIND_BARE_LEAF);
	case UNWIND_STUB:
		return return_from_stub(state);
	case UNWIND_AFTER_CLONE:
		/* clone() returns 0 in the new thread. */
		if (!is_innermost || !state->registers.values[state->abi->call_result])
			return STEP_NO_CALLER;
		return rule->rule_count ? follow_rules(state, rule) : return_from_stub(state);
	case UNWIND_CFI:
		return follow_rules(state, rule);
	default:
		return leave_runtime_frame(state, rule, is_innermost);
	}
}

static bool lies_on_return_address(struct unwind_state *state)
{
	uint64_t target;
	uint64_t word;

	return unwind_read_word(state, registers_sp(&state->registers), &word) &&
	       code_follows_call(unwind_code_at(state, word), &target);
}

/* Appends the frame's location and returns its unwind rule; NULL if no code is there. */
static const struct unwind_rule *visit(struct unwind_state *state, uint64_t pc,
				       bool is_return_address, id_vector *locations)
{
	static const struct unwind_rule generated = { .kind = UNWIND_GENERATED };
	const struct mapping *mapping =
		address_space_find(state->subject.space, pc - is_return_address);

	if (!mapping)
		return NULL;
	if (!mapping->binary) {
		state->caller = state->registers;
		state->generated = state->subject.visit_generated(
			state->subject.context,
			(struct generated_frame){ pc, is_return_address,
						  !is_return_address && state->abi &&
							  lies_on_return_address(state),
						  state->abi ? &state->caller : NULL, &state->stack,
						  .locations = locations });
		return &generated;
	}
	const struct unwind_rule *rule =
		mapping->binary->owner->origin.merges_functions
			? binary_function_rule(mapping->binary, pc + mapping->shift)
			: binary_rule(mapping->binary, pc + mapping->shift, is_return_address);

	if (!rule->is_placeholder)
		vector_push(locations, rule->location);
	return rule;
}

enum cut unwind_stack(struct unwind_subject subject, const struct raw_sample *sample,
		      id_vector *locations)
{
	struct unwind_state state = { .subject = subject,
				      .abi = sample->registers.abi,
				      .registers = sample->registers,
				      .stack = sample->stack,
				      .runtimes = sample->runtimes };
	const struct unwind_rule *rule =
		visit(&state, registers_pc(&state.registers), false, locations);
	enum unwind_step result = STEP_NONE_YET;
	int switches = 0;

	if (!rule)
		vector_push(locations, 0);
	for (size_t depth = 0; rule; depth++) {
		uint64_t sp = registers_sp(&state.registers);
		uint64_t pc = registers_pc(&state.registers);
		bool was_guessed = result == STEP_GUESSED;

		result = step(&state, rule, result);
		/* Some threads end their chain with a return address of 0. */
		if (result == STEP_NO_CALLER ||
		    (result == STEP_TAKEN && !registers_pc(&state.registers) && !was_guessed &&
		     !rule->interrupts_caller))
			return CUT_NONE;
		if (result == STEP_UNREADABLE)
			return state.stack.shortfall ? state.stack.shortfall : CUT_UNREADABLE;
		if (result == STEP_LOST_IN_RUNTIME)
			return CUT_RUNTIME;
		switches += registers_sp(&state.registers) <= sp;
		if (result == STEP_LOST || switches > SWITCH_LIMIT + state.extra_switches)
			break;
		if (depth == DEPTH_LIMIT)
			return CUT_TOO_DEEP;
		rule = visit(&state, registers_pc(&state.registers),
			     result != STEP_RESUMED && !rule->interrupts_caller, locations);
		if (!rule && !was_guessed && is_bottom_of_fibre(&state, pc))
			return CUT_NONE;
	}
	return CUT_NO_UNWIND_DATA;
}

/* *recent is the mapping of the frame before, or NULL. */
static const struct unwind_rule *known_rule(const struct address_space *space, uint64_t pc,
					    bool is_return_address, const struct mapping **recent)
{
	uint64_t address = pc - is_return_address;
	const struct mapping *mapping = *recent;

	if (!mapping || address - mapping->start >= mapping->end - mapping->start)
		mapping = *recent = vector_floor(&space->mappings, address);
	if (!mapping || address >= mapping->end || !mapping->is_ready || !mapping->binary)
		return NULL;
	return map_get(&mapping->binary->unwind_rules,
		       (pc + mapping->shift) << 1 | is_return_address);
}

bool unwind_known_stack(const struct address_space *space, const struct raw_sample *sample,
			id_vector *locations)
{
	struct unwind_state state = { .abi = sample->registers.abi,
				      .registers = sample->registers,
				      .stack = sample->stack };
	const struct mapping *recent = NULL;
	bool is_return_address = false;

	for (size_t depth = 0; depth < DEPTH_LIMIT; depth++) {
		uint64_t sp = registers_sp(&state.registers);
		const struct unwind_rule *rule = known_rule(space, registers_pc(&state.registers),
							    is_return_address, &recent);

		if (!rule)
			return false;
		if (!rule->is_placeholder)
			vector_push(locations, rule->location);
		if (rule->kind == UNWIND_OUTERMOST || (rule->kind == UNWIND_AFTER_CLONE && depth))
			return true;
		if (rule->kind != UNWIND_CFI || follow_rules(&state, rule) != STEP_TAKEN ||
		    registers_sp(&state.registers) <= sp)
			return false;
		is_return_address = !rule->interrupts_caller;
	}
	return false;
}

enum cut unwind_callchain(struct unwind_subject subject, struct address_list frames,
			  id_vector *locations)
{
	struct unwind_state state = { .subject = subject };

	for (size_t i = 0; i < frames.count; i++) {
		const struct unwind_rule *rule =
			visit(&state, frames.addresses[i], i > 0, locations);

		if (!rule && !i)
			vector_push(locations, 0);
		if (!rule || rule->breaks_callchain)
			break;
		if (rule->kind == UNWIND_OUTERMOST)
			return CUT_NONE;
	}
	return CUT_FRAME_POINTERS;
}
