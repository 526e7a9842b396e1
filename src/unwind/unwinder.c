/*
 * A walk repeats one step: find the site for the current address, and use it to turn the
 * registers into the caller's. It reads only the copied stack and the mapped files.
 *
 * A stack is whole only if the walk reaches a frame that is known to be the outermost. Every other
 * ending is a cut, with its reason. A caller outside executable memory is never shown: it is what
 * a wrong guess produces.
 */
#include "unwind/unwinder.h"

#include "unwind/dwarf_expression.h"

/* The stack pointer may fail to rise this often: at signal frames and switches between stacks. */
#define SWITCH_LIMIT 32
#define FRAME_LIMIT (256 * KIB)
#define STUB_WORD_LIMIT 3
/* A call to an address at most this far back is taken for the call of the current function. */
#define LEAF_SIZE_LIMIT (4 * KIB)
#define FUNCTION_SIZE_LIMIT (64 * KIB)
#define FRAME_SEARCH_LIMIT (4 * KIB)

struct walk {
	struct unwind_subject subject;
	const struct abi *abi;
	struct registers registers;
	struct stack_copy stack;
	uint64_t resume_sp;
	uint64_t resume_pc;
	uint64_t callback_sp;
	int callbacks; /* each switches to Go's system stack and back */
	/* What a runtime made of the last frame of generated code. */
	enum generated_step generated;
	struct registers caller;
};

enum step {
	STEP_NONE_YET,
	STEP_TAKEN,
	STEP_GUESSED,
	STEP_RESUMED, /* at an exact address, not a return address */
	STEP_NO_CALLER,
	STEP_UNREADABLE, /* the caller lies in memory that was not copied */
	STEP_LOST,
	STEP_LOST_IN_RUNTIME,
};

static inline bool read_word(struct walk *walk, uint64_t address, uint64_t *word)
{
	return stack_copy_read(&walk->stack, address, walk->abi->word_size, word);
}

static bool apply_rule(struct walk *walk, const struct cfi_rule *cfi, const uint64_t *cfa,
		       uint64_t *value)
{
	switch (cfi->kind) {
	case CFI_AT_OFFSET:
		return cfa && read_word(walk, *cfa + (uint64_t)cfi->offset, value);
	case CFI_UNDEFINED:
		return false;
	case CFI_IS_OFFSET:
		*value = cfa ? *cfa + (uint64_t)cfi->offset : 0;
		return true;
	case CFI_IS_REGISTER:
		*value = walk->registers.values[cfi->source] + (uint64_t)cfi->offset;
		return true;
	default:
		return dwarf_expression_evaluate(cursor_over(cfi->expression, cfi->expression_size),
						 &walk->registers, &walk->stack, cfa, value) &&
		       (cfi->kind == CFI_IS_EXPRESSION || read_word(walk, *value, value));
	}
}

static enum step follow_rules(struct walk *walk, const struct unwind_rule *rule)
{
	uint64_t values[REGISTER_COUNT];
	uint64_t cfa;

	/* Nearly all rules are of the two kinds that are taken here without a call. */
	if (rule->cfa.kind == CFI_IS_REGISTER)
		cfa = walk->registers.values[rule->cfa.source] + (uint64_t)rule->cfa.offset;
	else if (!apply_rule(walk, &rule->cfa, NULL, &cfa))
		return STEP_UNREADABLE;
	for (size_t i = 0; i < rule->rule_count; i++) {
		const struct cfi_rule *cfi = &rule->rules[i];

		if (cfi->kind == CFI_AT_OFFSET
			    ? read_word(walk, cfa + (uint64_t)cfi->offset, &values[i])
			    : apply_rule(walk, cfi, &cfa, &values[i]))
			continue;
		if (cfi->target == walk->abi->program_counter)
			return STEP_UNREADABLE;
		/* An epilogue keeps its rules after it has popped the register, which is then
		 * right. Inferred rules are exact: the register is lost, and 0 leads nowhere. */
		values[i] = rule->kind == UNWIND_INFERRED ? 0 : walk->registers.values[cfi->target];
	}
	walk->registers.values[walk->abi->stack_pointer] = cfa;
	for (size_t i = 0; i < rule->rule_count; i++)
		walk->registers.values[rule->rules[i].target] = values[i];
	return STEP_TAKEN;
}

static enum step move_to(struct walk *walk, uint64_t pc, uint64_t sp)
{
	walk->registers.values[walk->abi->program_counter] = pc;
	walk->registers.values[walk->abi->stack_pointer] = sp;
	return STEP_GUESSED;
}

static enum step follow_frame_pointer(struct walk *walk)
{
	uint64_t *frame = &walk->registers.values[walk->abi->frame_pointer];
	uint64_t sp = registers_sp(&walk->registers);
	uint64_t word_size = walk->abi->word_size;
	uint64_t caller_frame;
	uint64_t caller_pc;

	if (*frame % word_size)
		return STEP_LOST;
	if (!read_word(walk, *frame, &caller_frame) ||
	    !read_word(walk, *frame + word_size, &caller_pc))
		return *frame > sp && *frame - sp < FRAME_LIMIT && walk->stack.shortfall
			       ? STEP_UNREADABLE
			       : STEP_LOST;
	move_to(walk, caller_pc, *frame + 2 * word_size);
	*frame = caller_frame;
	return STEP_GUESSED;
}

static struct code_point code_at(struct walk *walk, uint64_t address)
{
	const struct mapping *mapping = address_space_find(walk->subject.space, address);

	if (!mapping || !mapping->binary || !mapping->binary->file)
		return (struct code_point){ .address = address };
	struct code_point point = elf_file_code_at(mapping->binary->file, address + mapping->shift);

	point.address = address;
	return point;
}

/* Returns the file whose unwind tables describe a function at `address`, or NULL. */
static const struct elf_file *find_function(struct walk *walk, uint64_t address,
					    struct cfi_function *function)
{
	const struct mapping *mapping = address_space_find(walk->subject.space, address);

	if (!mapping || !mapping->binary || !mapping->binary->file ||
	    !cfi_table_find(&mapping->binary->tables.cfi, address + mapping->shift, function))
		return NULL;
	return mapping->binary->file;
}

/* The size of the function that starts at `start`, as far as can be told; 0 if `pc` may lie in it.
 */
static uint64_t size_of_other_function(struct walk *walk, uint64_t start, uint64_t pc)
{
	struct cfi_function function;

	if (find_function(walk, start, &function))
		return pc - start < function.size ? 0 : function.size;
	return pc - start < FUNCTION_SIZE_LIMIT ? 0 : MIN(pc - start, LEAF_SIZE_LIMIT);
}

/*
 * Code that keeps no frame pointer leaves an outer function's in the register, and following that
 * would skip the calls in between. The caller then turns out to have called another function, whose
 * own return address is still on the stack. After a tail call it is not.
 */
static enum step follow_checked_frame_pointer(struct walk *walk)
{
	uint64_t pc = registers_pc(&walk->registers);
	uint64_t slot = registers_sp(&walk->registers);
	uint64_t frame = walk->registers.values[walk->abi->frame_pointer];
	enum step result = follow_frame_pointer(walk);
	uint64_t callee;
	uint64_t target;
	uint64_t word;

	if (result != STEP_GUESSED ||
	    !code_follows_call(code_at(walk, registers_pc(&walk->registers)), &callee) || !callee)
		return result;
	uint64_t size = size_of_other_function(walk, callee, pc);

	for (slot = frame - MIN(frame - slot, FRAME_SEARCH_LIMIT); size && slot < frame;
	     slot += walk->abi->word_size) {
		if (read_word(walk, slot, &word) && word - callee - 1 < size &&
		    code_follows_call(code_at(walk, word), &target))
			return STEP_LOST;
	}
	return result;
}

static enum step return_from_stub(struct walk *walk)
{
	uint64_t slot = registers_sp(&walk->registers);
	uint64_t target;
	uint64_t word;

	for (int i = 0; i < STUB_WORD_LIMIT && read_word(walk, slot, &word); i++) {
		slot += walk->abi->word_size;
		if (code_follows_call(code_at(walk, word), &target))
			return move_to(walk, word, slot);
	}
	return follow_frame_pointer(walk);
}

/* Compilers give a small leaf no frame even when they keep frame pointers. */
static enum step leave_bare_leaf(struct walk *walk, bool may_keep_frame_pointer)
{
	uint64_t sp = registers_sp(&walk->registers);
	uint64_t target;
	uint64_t word;

	if (read_word(walk, sp, &word) && code_follows_call(code_at(walk, word), &target) &&
	    registers_pc(&walk->registers) - target < LEAF_SIZE_LIMIT &&
	    !code_builds_frame(code_at(walk, target)))
		return move_to(walk, word, sp + walk->abi->word_size);
	return may_keep_frame_pointer ? follow_checked_frame_pointer(walk) : STEP_LOST;
}

/*
 * /proc tells no frame pointer. The frame then ends at the nearest return address of a call to its
 * function, if that was a direct call.
 */
static void recover_frame_pointer(struct walk *walk)
{
	uint64_t pc = registers_pc(&walk->registers);
	uint64_t sp = registers_sp(&walk->registers);
	uint64_t callee;
	uint64_t word;

	for (uint64_t slot = sp; slot - sp < FUNCTION_SIZE_LIMIT && read_word(walk, slot, &word);
	     slot += walk->abi->word_size) {
		if (code_follows_call(code_at(walk, word), &callee) && callee &&
		    !size_of_other_function(walk, callee, pc)) {
			walk->registers.values[walk->abi->frame_pointer] =
				slot - walk->abi->word_size;
			return;
		}
	}
}

/*
 * A fibre's function returns into __start_context, whose tables promise a caller that it does not
 * have. This reads code, so it is asked only once a walk has failed.
 */
static bool is_bottom_of_fibre(struct walk *walk, uint64_t pc)
{
	struct cfi_function function;
	const struct elf_file *file = find_function(walk, pc, &function);

	return file && code_abandons_stack(elf_file_code_at(file, function.start));
}

/* Rules that come from instructions count only if they lead to a place where calls return. */
static enum step follow_inferred_rules(struct walk *walk, const struct unwind_rule *rule)
{
	uint64_t target;

	if (follow_rules(walk, rule) != STEP_TAKEN)
		return walk->stack.shortfall ? STEP_UNREADABLE : STEP_LOST;
	uint64_t pc = registers_pc(&walk->registers);
	const struct mapping *mapping = address_space_find(walk->subject.space, pc);
	struct code_point point = code_at(walk, pc);

	/* Generated code cannot be read. */
	if (code_follows_call(point, &target) || (mapping && !point.code.data) ||
	    code_shape_at(point) == SHAPE_SIGRETURN)
		return STEP_GUESSED;
	return is_bottom_of_fibre(walk, pc) ? STEP_TAKEN : STEP_LOST;
}

static enum step resume_goroutine(struct walk *walk)
{
	move_to(walk, walk->resume_pc, walk->resume_sp);
	walk->resume_sp = 0;
	return STEP_RESUMED;
}

/* Whether the current address follows a direct call to the small function that holds `pc`. */
static bool has_called(struct walk *walk, uint64_t pc)
{
	uint64_t callee;

	return code_follows_call(code_at(walk, registers_pc(&walk->registers)), &callee) &&
	       pc - callee < LEAF_SIZE_LIMIT;
}

/*
 * runtime.cgocallback has two frames of one size. The one on the system stack returns to C, and its
 * first word points to that of the next outer callback. The one on the goroutine's stack "returns"
 * to where the goroutine called C, which is resumed once the C frames have led to asmcgocall.
 */
static enum step leave_go_callback(struct walk *walk, const struct unwind_rule *rule)
{
	uint64_t pc = registers_pc(&walk->registers);
	uint64_t sp = registers_sp(&walk->registers);

	if (follow_rules(walk, rule) != STEP_TAKEN)
		return STEP_UNREADABLE;
	if (!has_called(walk, pc)) {
		walk->resume_pc = registers_pc(&walk->registers);
		walk->resume_sp = registers_sp(&walk->registers);
		sp = walk->callback_sp;
		move_to(walk, pc, sp);
		if (!sp || follow_rules(walk, rule) != STEP_TAKEN || !has_called(walk, pc))
			return STEP_UNREADABLE;
		walk->callbacks++;
	}
	/* A thread's first callback points to itself. */
	if (sp == walk->callback_sp &&
	    (!read_word(walk, sp, &walk->callback_sp) || walk->callback_sp <= sp))
		walk->callback_sp = 0;
	return STEP_TAKEN;
}

static enum step leave_generated(struct walk *walk)
{
	switch (walk->generated) {
	case GENERATED_STEPPED:
		walk->registers = walk->caller;
		return STEP_GUESSED;
	case GENERATED_CALLED_NATIVELY:
		return return_from_stub(walk);
	case GENERATED_UNREADABLE:
		return STEP_UNREADABLE;
	case GENERATED_LOST:
		return STEP_LOST_IN_RUNTIME;
	default:
		return follow_frame_pointer(walk);
	}
}

static enum step step(struct walk *walk, const struct unwind_rule *rule, enum step previous)
{
	bool is_innermost = previous == STEP_NONE_YET;

	if (walk->registers.values[walk->abi->frame_pointer] == REGISTER_UNKNOWN &&
	    rule->kind == UNWIND_CFI && rule->cfa.kind == CFI_IS_REGISTER &&
	    rule->cfa.source == walk->abi->frame_pointer)
		recover_frame_pointer(walk);
	switch (rule->kind) {
	case UNWIND_PLANTED:
		return previous == STEP_GUESSED ? STEP_LOST : STEP_NO_CALLER;
	case UNWIND_OUTERMOST:
		return STEP_NO_CALLER;
	case UNWIND_INFERRED:
		return follow_inferred_rules(walk, rule);
	case UNWIND_UNKNOWN:
		return STEP_LOST;
	case UNWIND_FRAME_POINTER:
		return follow_checked_frame_pointer(walk);
	case UNWIND_TRUSTED_FRAME:
		return follow_frame_pointer(walk);
	case UNWIND_GENERATED:
		return leave_generated(walk);
	case UNWIND_BARE_LEAF:
	case UNWIND_FRAMELESS_LEAF:
		return leave_bare_leaf(walk, rule->kind == UNWIND_BARE_LEAF);
	case UNWIND_STUB:
		return return_from_stub(walk);
	case UNWIND_AFTER_CLONE:
		/* The call returns 0 in the new thread. */
		if (!is_innermost || !walk->registers.values[walk->abi->call_result])
			return STEP_NO_CALLER;
		return rule->rule_count ? follow_rules(walk, rule) : return_from_stub(walk);
	case UNWIND_GO_CALLBACK:
		return leave_go_callback(walk, rule);
	case UNWIND_GO_C_CALL:
		if (walk->resume_sp)
			return resume_goroutine(walk);
		return is_innermost ? follow_rules(walk, rule) : STEP_UNREADABLE;
	case UNWIND_GO_GROWTH:
		if (walk->resume_sp)
			return resume_goroutine(walk);
		return is_innermost ? follow_rules(walk, rule) : STEP_NO_CALLER;
	case UNWIND_GO_SWITCH:
		return walk->resume_sp ? resume_goroutine(walk) : follow_rules(walk, rule);
	default:
		return follow_rules(walk, rule);
	}
}

static bool lies_on_return_address(struct walk *walk)
{
	uint64_t target;
	uint64_t word;

	return read_word(walk, registers_sp(&walk->registers), &word) &&
	       code_follows_call(code_at(walk, word), &target);
}

/* Appends the frame's location and returns its site; NULL if no code is there. */
static const struct unwind_rule *visit(struct walk *walk, uint64_t pc, bool is_return_address,
				       id_vector *locations)
{
	static const struct unwind_rule generated = { .kind = UNWIND_GENERATED };
	const struct mapping *mapping =
		address_space_find(walk->subject.space, pc - is_return_address);

	if (!mapping)
		return NULL;
	if (!mapping->binary) {
		walk->caller = walk->registers;
		walk->generated = walk->subject.visit_generated(
			walk->subject.context,
			(struct generated_frame){
				pc, is_return_address,
				!is_return_address && walk->abi && lies_on_return_address(walk),
				walk->abi ? &walk->caller : NULL, &walk->stack, locations });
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
	struct walk walk = { .subject = subject,
			     .abi = sample->registers.abi,
			     .registers = sample->registers,
			     .stack = sample->stack,
			     .resume_sp = sample->resume_sp,
			     .resume_pc = sample->resume_pc,
			     .callback_sp = sample->callback_sp };
	const struct unwind_rule *rule =
		visit(&walk, registers_pc(&walk.registers), false, locations);
	enum step result = STEP_NONE_YET;
	int switches = 0;

	if (!rule)
		vector_push(locations, 0);
	for (size_t depth = 0; rule; depth++) {
		uint64_t sp = registers_sp(&walk.registers);
		uint64_t pc = registers_pc(&walk.registers);
		bool was_guessed = result == STEP_GUESSED;

		result = step(&walk, rule, result);
		/* Some threads end their chain with a return address of 0. */
		if (result == STEP_NO_CALLER ||
		    (result == STEP_TAKEN && !registers_pc(&walk.registers) && !was_guessed &&
		     !rule->interrupts_caller))
			return CUT_NONE;
		if (result == STEP_UNREADABLE)
			return walk.stack.shortfall ? walk.stack.shortfall : CUT_UNREADABLE;
		if (result == STEP_LOST_IN_RUNTIME)
			return CUT_RUNTIME;
		switches += registers_sp(&walk.registers) <= sp;
		if (result == STEP_LOST || switches > SWITCH_LIMIT + walk.callbacks)
			break;
		if (depth == FRAME_LIMIT)
			return CUT_TOO_DEEP;
		rule = visit(&walk, registers_pc(&walk.registers),
			     result != STEP_RESUMED && !rule->interrupts_caller, locations);
		if (!rule && !was_guessed && is_bottom_of_fibre(&walk, pc))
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
	struct walk walk = { .abi = sample->registers.abi,
			     .registers = sample->registers,
			     .stack = sample->stack };
	const struct mapping *recent = NULL;
	bool is_return_address = false;

	for (size_t depth = 0; depth < FRAME_LIMIT; depth++) {
		uint64_t sp = registers_sp(&walk.registers);
		const struct unwind_rule *rule = known_rule(space, registers_pc(&walk.registers),
							    is_return_address, &recent);

		if (!rule)
			return false;
		if (!rule->is_placeholder)
			vector_push(locations, rule->location);
		if (rule->kind == UNWIND_OUTERMOST || (rule->kind == UNWIND_AFTER_CLONE && depth))
			return true;
		if (rule->kind != UNWIND_CFI || follow_rules(&walk, rule) != STEP_TAKEN ||
		    registers_sp(&walk.registers) <= sp)
			return false;
		is_return_address = !rule->interrupts_caller;
	}
	return false;
}

enum cut unwind_callchain(struct unwind_subject subject, struct address_list frames,
			  id_vector *locations)
{
	struct walk walk = { .subject = subject };

	for (size_t i = 0; i < frames.count; i++) {
		const struct unwind_rule *rule =
			visit(&walk, frames.addresses[i], i > 0, locations);

		if (!rule && !i)
			vector_push(locations, 0);
		/* Beyond a callback, Go's frame pointers skip the C frames. */
		if (!rule || rule->kind == UNWIND_GO_CALLBACK)
			break;
		if (rule->kind == UNWIND_OUTERMOST)
			return CUT_NONE;
	}
	return CUT_FRAME_POINTERS;
}
