/*
 * Infers unwind rules by symbolic execution, for x86-64; see arch/frame_analysis.h.
 *
 * Code that returns must restore its caller's state, so the instructions from an address to a `ret`
 * are an unwind rule. They are run on symbolic values: the stack pointer and the saved registers at
 * the return, in terms of their values now. This needs no function start, and it is the same for
 * every kind of frame, for tail calls and for shared epilogues. Where paths join, only what holds
 * on all of them is kept.
 *
 * The code does not say whether a callee returns. A call of a noreturn function is followed by some
 * other block or function, with another frame. So a first search passes only the calls whose
 * callees are seen to return. A second passes the others too, and its answer counts only if the
 * path from the function's entry confirms it. The same goes for a jump through a variable, which
 * may be a tail call or may stay in the frame, as an interpreter's dispatch does.
 *
 * Code that never returns, or goes on only by an indirect jump, is executed from its entry instead,
 * and the result is inverted.
 *
 * Scanning the stack for return addresses was rejected: stale ones lie all over it, an indirect
 * call fits any callee, and it recovers no saved register.
 */
#include "arch/frame_analysis.h"

#include <sys/syscall.h>

#include "arch/x86_64/frame_state.h"
#include "base/vector.h"

/*
 * This many instructions are executed in address order, which brings nearby loops to a fixed point.
 */
#define THOROUGH_STEPS 512
#define MOST_STEPS (32 * KIB)
#define QUICK_STEPS (2 * KIB)
#define MOST_NODES 1024
#define MOST_CALL_DEPTH 3
#define MOST_PADDING 256
#define CALL_ALIGNMENT 16
/* rbx, rbp and r12 to r15, and all the others but rsp. */
#define CALLEE_SAVED 0xf048U
#define CALLER_SAVED 0x0f37U
/* rdi and rsi. */
#define FIRST_ARGUMENTS 0x0030U
/* rax, rcx and r11. */
#define SYSTEM_CALL_CLOBBERS 0x0805U

/* A join point of the control flow graph. */
struct node {
	uint64_t address;
	struct frame_state state;
};

struct search {
	struct frame_analyzer *analyzer;
	struct code_point origin;
	uint64_t goal;		/* the address to reach; 0 for the returns */
	bool goal_follows_call; /* so the goal counts as reached even after a noreturn call */
	unsigned depth;
	size_t *steps_left; /* shared with the searches of callees */
	bool assumes_returns;
	bool has_met_doubt; /* a path could go on only if a callee is assumed to return */
	bool has_assumed_tail_call;
	bool must_converge; /* paths have joined with different stack pointers */
	bool has_result;
	struct frame_state result;
	struct map nodes;
	VECTOR(struct node *) pending;
};

static bool search_run(struct search *search, const struct operation *last_call);

void frame_analyzer_deinit(struct frame_analyzer *analyzer)
{
	map_deinit(&analyzer->callees);
}

static struct code_point point_at(const struct search *search, uint64_t address)
{
	return code_point_after(search->origin, address - search->origin.address);
}

static void reach(struct search *search, uint64_t address, const struct frame_state *state)
{
	uint8_t sp = search->analyzer->abi->stack_pointer;
	struct node *node = map_get(&search->nodes, address);

	if (!node && search->nodes.count == MOST_NODES) {
		*search->steps_left = 0;
		return;
	}
	if (!node) {
		node = reallocate(NULL, 1, sizeof(*node));
		node->address = address;
		frame_state_copy(&node->state, state);
		map_put(&search->nodes, address, node);
	} else {
		search->must_converge |=
			!symbolic_values_equal(&node->state.registers[sp], &state->registers[sp]);
		if (!frame_state_merge(&node->state, state))
			return;
	}
	vector_each(other, &search->pending) {
		if (*other == node)
			return;
	}
	vector_push(&search->pending, node);
}

static void add_result(struct search *search, const struct frame_state *state)
{
	if (search->has_result)
		frame_state_merge(&search->result, state);
	else
		search->result = *state;
	search->has_result = true;
}

/*
 * Calls under the ABI are made with an aligned stack, and functions begin with a misaligned one. So
 * alignment reveals a path that fell through a noreturn call into the next function.
 */
static bool has_left_function(const struct frame_state *state, const struct symbolic_value *sp)
{
	int64_t frame_size = (int64_t)sp->offsets[sp->loads] - state->call_sp.offsets[sp->loads];

	return symbolic_values_are_related(sp, &state->call_sp) &&
	       (frame_size < 0 || (frame_size + STACK_WORD) % CALL_ALIGNMENT);
}

/* A callee that returns with another stack pointer has fallen through into another function. */
static bool is_at_entry_level(const struct search *search, const struct frame_state *state)
{
	uint8_t sp = search->analyzer->abi->stack_pointer;
	struct symbolic_value at_entry = initial_value(sp);

	return symbolic_values_equal(&state->registers[sp], &at_entry);
}

static void take_exit(struct search *search, struct frame_state *state)
{
	struct symbolic_value *sp = &state->registers[search->analyzer->abi->stack_pointer];

	if (search->goal || (search->depth && !is_at_entry_level(search, state)))
		return;
	if (!search->depth && has_left_function(state, sp)) {
		if (search->assumes_returns)
			return;
		/* Assembly subroutines are also called misaligned. Accept it if all paths agree. */
		search->must_converge = true;
	}
	/* A return to an address that the code has stored is a jump to an unknown target. */
	if (frame_state_slot(state, sp))
		return;
	*sp = symbolic_add(*sp, STACK_WORD);
	add_result(search, state);
}

static bool may_assume_return(struct search *search)
{
	search->has_met_doubt = true;
	return search->assumes_returns;
}

static bool is_shown_to_return(struct search *search, uint64_t callee)
{
	static bool answers[] = { false, true };
	const bool *known = map_get(&search->analyzer->callees, callee);

	if (known || search->depth == MOST_CALL_DEPTH)
		return known && *known;
	size_t steps_left = MIN(*search->steps_left, MOST_STEPS / 4);
	size_t steps = steps_left;
	struct search inner = { .analyzer = search->analyzer,
				.origin = point_at(search, callee),
				.depth = search->depth + 1,
				.steps_left = &steps_left };
	bool returns = search_run(&inner, NULL);

	*search->steps_left -= (steps - steps_left) / 4;
	map_put(&search->analyzer->callees, callee, &answers[returns]);
	return returns;
}

static bool precedes_function(const struct search *search, uint64_t address)
{
	const struct frame_analyzer *analyzer = search->analyzer;

	/* An exception's landing pad. The endbr after a setjmp call looks the same. */
	if (code_is_branch_target(point_at(search, address)))
		return true;
	for (uint64_t first = address;
	     analyzer->is_function_start && address - first < MOST_PADDING;) {
		struct operation operation =
			decode_operation(analyzer->abi, point_at(search, address));

		if (operation.kind != OPERATION_PADDING)
			return analyzer->is_function_start(analyzer->context, address);
		address += operation.size;
	}
	return false;
}

/*
 * Assembly subroutines follow no calling convention. But they must preserve any register that their
 * caller needs in order to return, so they are assumed to preserve all.
 */
static bool pass_call(struct search *search, const struct operation *call, uint64_t next,
		      struct frame_state *state)
{
	const struct abi *abi = search->analyzer->abi;

	if (call->target == next) {
		frame_state_apply(
			state, abi,
			&(struct operation){ .kind = OPERATION_PUSH, .source = NO_REGISTER }, next);
		return true;
	}
	if (precedes_function(search, next))
		return false;
	if (state->call_sp.base == NO_REGISTER)
		state->call_sp = state->registers[abi->stack_pointer];
	/* A compiler never treats a call through a function pointer as noreturn. */
	if (call->target ? is_shown_to_return(search, call->target) : !call->is_through_global)
		return true;
	frame_state_clobber(state, CALLER_SAVED);
	return may_assume_return(search);
}

static bool pass_system_call(struct search *search, struct frame_state *state)
{
	struct symbolic_value number = state->registers[search->analyzer->abi->call_result];

	frame_state_clobber(state, SYSTEM_CALL_CLOBBERS);
	if (number.base != BASE_CONSTANT)
		return may_assume_return(search);
	return number.offsets[0] != SYS_exit && number.offsets[0] != SYS_exit_group &&
	       number.offsets[0] != SYS_rt_sigreturn;
}

static bool is_tail_call(struct search *search, uint64_t address)
{
	const struct frame_analyzer *analyzer = search->analyzer;

	if (analyzer->jumps_through_got &&
	    analyzer->jumps_through_got(analyzer->context, point_at(search, address)))
		return true;
	search->has_assumed_tail_call |= search->assumes_returns;
	return may_assume_return(search);
}

static void jump(struct search *search, const struct operation *operation, uint64_t next,
		 struct frame_state *state)
{
	if (operation->target) {
		reach(search, operation->target, state);
	} else if (!operation->is_through_global) {
		/* As for a call through a pointer, the callee is taken to return. */
		if (search->depth &&
		    (state->call_sp.base == NO_REGISTER || is_at_entry_level(search, state)))
			add_result(search, state);
	} else if (!search->depth && !search->goal &&
		   is_tail_call(search, next - operation->size)) {
		take_exit(search, state);
	}
}

/* Returns whether the path goes on with the instruction at `next`. */
static bool execute(struct search *search, const struct operation *operation, uint64_t next,
		    struct frame_state *state)
{
	frame_state_apply(state, search->analyzer->abi, operation, next);
	switch (operation->kind) {
	case OPERATION_CALL:
		return pass_call(search, operation, next, state);
	case OPERATION_SYSTEM_CALL:
		return pass_system_call(search, state);
	case OPERATION_BRANCH:
		reach(search, operation->target, state);
		reach(search, next, state);
		return false;
	case OPERATION_JUMP:
		jump(search, operation, next, state);
		return false;
	case OPERATION_RETURN:
		take_exit(search, state);
		return false;
	default:
		return operation->kind != OPERATION_INVALID && operation->kind != OPERATION_STOP;
	}
}

static void follow(struct search *search, const struct node *node)
{
	struct frame_state state;
	struct operation operation;
	uint64_t address = node->address;

	frame_state_copy(&state, &node->state);
	do {
		if (!*search->steps_left)
			return;
		--*search->steps_left;
		operation = decode_operation(search->analyzer->abi, point_at(search, address));
		if (search->goal &&
		    (search->goal_follows_call ? operation.kind == OPERATION_CALL &&
							 address + operation.size == search->goal
					       : address == search->goal))
			add_result(search, &state);
		address += operation.size;
	} while (execute(search, &operation, address, &state));
}

/* The pending node with the lowest address or, if `hurries`, the one likely nearest to the goal. */
static struct node *take_pending(struct search *search, bool hurries)
{
	struct node **best = search->pending.items;

	vector_each(node, &search->pending) {
		/* Addresses beyond the goal wrap round, and so come last. */
		if (hurries ? search->goal - (*node)->address < search->goal - (*best)->address
			    : (*node)->address < (*best)->address)
			best = node;
	}
	struct node *taken = *best;

	*best = search->pending.items[--search->pending.count];
	return taken;
}

/* `last_call` is the call that returns to the origin, or NULL. */
static bool search_run(struct search *search, const struct operation *last_call)
{
	size_t steps = *search->steps_left;
	/* For a callee, any one path to a return is enough. */
	size_t thorough = search->depth ? 0 : THOROUGH_STEPS;
	bool is_settled = false;
	struct frame_state state;

	if (!decoder_knows_moves(search->analyzer->abi))
		return false;
	frame_state_init(&state);
	search->has_result = search->must_converge = false;
	if (!last_call || pass_call(search, last_call, search->origin.address, &state))
		reach(search, search->origin.address, &state);
	while (*search->steps_left && !is_settled) {
		bool hurries = steps - *search->steps_left >= thorough && !search->must_converge;

		is_settled = !search->pending.count || (hurries && search->has_result);
		if (!is_settled)
			follow(search, take_pending(search, hurries));
	}
	map_each(entry, &search->nodes)
		free(entry->value);
	map_deinit(&search->nodes);
	search->nodes = (struct map){ 0 };
	vector_deinit(&search->pending);
	return is_settled && search->has_result;
}

static bool search_twice(struct search *search, const struct operation *last_call)
{
	if (search_run(search, last_call))
		return true;
	search->assumes_returns = true;
	return search->has_met_doubt && search_run(search, last_call);
}

/* Whether this is what a register or the stack holds now, as opposed to a computed value. */
static bool is_saved_value(const struct symbolic_value *value)
{
	return value->base < GENERAL_REGISTER_COUNT && !value->offsets[value->loads];
}

static struct symbolic_value value_at_return(const struct frame_state *state, uint8_t number,
					     const struct abi *abi)
{
	struct symbolic_value value = state->registers[number];
	struct symbolic_value address = value;

	if (!(CALLEE_SAVED & 1U << number)) {
		/* A caller relies on no other register, unless its own subroutine restores it. */
		address.loads -= value.loads > 0;
		return value.loads && is_saved_value(&value) &&
				       symbolic_values_are_related(
					       &address, &state->registers[abi->stack_pointer])
			       ? value
			       : initial_value(number);
	}
	/*
	 * The register is yet to be pushed, and is loaded through another base, which may alias
	 * that slot.
	 */
	if (state->pushed & 1U << number && value.loads &&
	    (value.loads > 1 || value.base != abi->stack_pointer))
		return unknown_value;
	return is_saved_value(&value) ? value : unknown_value;
}

static bool is_usable_cfa(const struct symbolic_value *cfa, const struct abi *abi)
{
	return cfa->base < GENERAL_REGISTER_COUNT && cfa->loads < MOST_LOADS &&
	       (cfa->base != abi->stack_pointer || cfa->loads || cfa->offsets[0] >= STACK_WORD);
}

static bool rules_from_exits(struct search *search, bool is_return_address,
			     struct frame_rules *rules)
{
	const struct abi *abi = search->analyzer->abi;
	struct operation call = { .kind = OPERATION_CALL };

	if (is_return_address && !code_follows_call(search->origin, &call.target))
		return false;
	call.is_through_global = is_return_address && code_follows_global_call(search->origin);
	if (!search_twice(search, is_return_address ? &call : NULL))
		return false;
	for (uint8_t i = 0; i < GENERAL_REGISTER_COUNT; i++)
		rules->registers[i] = i == abi->stack_pointer
					      ? search->result.registers[i]
					      : value_at_return(&search->result, i, abi);
	return is_usable_cfa(&rules->registers[abi->stack_pointer], abi);
}

/* Turns a value in terms of the entry's registers into one in terms of those in `state`. */
static struct symbolic_value in_registers(const struct frame_state *state, const struct abi *abi,
					  const struct symbolic_value *wanted)
{
	for (uint8_t i = 0; i < GENERAL_REGISTER_COUNT; i++) {
		/* Only these registers surely survive a call. */
		uint8_t number = (abi->stack_pointer + i) % GENERAL_REGISTER_COUNT;
		const struct symbolic_value *held = &state->registers[number];

		if ((!i || CALLEE_SAVED & 1U << number) &&
		    symbolic_values_are_related(held, wanted))
			return symbolic_add(initial_value(number),
					    (int64_t)wanted->offsets[held->loads] -
						    held->offsets[held->loads]);
	}
	return unknown_value;
}

static struct symbolic_value in_stack(const struct frame_state *state, const struct abi *abi,
				      const struct symbolic_value *wanted,
				      const struct symbolic_value *cfa)
{
	const struct symbolic_value *sp = &state->registers[abi->stack_pointer];

	for (const struct stack_slot *slot = state->slots; slot < state->slots + state->slot_count;
	     slot++) {
		const struct symbolic_value *at = &slot->address;

		if (!symbolic_values_are_related(&slot->value, wanted) ||
		    (at->base != abi->stack_pointer && at->base != BASE_OPAQUE) ||
		    (symbolic_values_are_related(at, sp) &&
		     at->offsets[at->loads] < sp->offsets[at->loads]))
			continue;
		struct symbolic_value address =
			cfa && at->base == abi->stack_pointer && !at->loads
				? symbolic_add(*cfa, (int64_t)at->offsets[0] - STACK_WORD)
				: in_registers(state, abi, at);

		return symbolic_add(symbolic_load(address),
				    (int64_t)wanted->offsets[0] - slot->value.offsets[0]);
	}
	return unknown_value;
}

static bool rules_from_entry(const struct frame_state *state, const struct abi *abi,
			     struct frame_rules *rules)
{
	struct symbolic_value wanted = symbolic_add(initial_value(abi->stack_pointer), STACK_WORD);
	struct symbolic_value cfa = in_registers(state, abi, &wanted);

	if (cfa.base == NO_REGISTER)
		cfa = in_stack(state, abi, &wanted, NULL);
	for (uint8_t i = 0; i < GENERAL_REGISTER_COUNT; i++) {
		wanted = initial_value(i);
		rules->registers[i] =
			CALLEE_SAVED & 1U << i ? in_stack(state, abi, &wanted, &cfa) : wanted;
		if (rules->registers[i].base == NO_REGISTER &&
		    symbolic_values_equal(&state->registers[i], &wanted))
			rules->registers[i] = wanted;
	}
	rules->registers[abi->stack_pointer] = cfa;
	return is_usable_cfa(&cfa, abi);
}

/* Whether `cfa`, in the state that is reached from the entry, is the caller's stack pointer. */
static bool confirms(const struct frame_state *state, const struct abi *abi,
		     const struct symbolic_value *cfa)
{
	struct symbolic_value wanted = symbolic_add(initial_value(abi->stack_pointer), STACK_WORD);
	struct symbolic_value value = symbolic_add(state->registers[cfa->base], cfa->offsets[0]);

	if (cfa->loads) {
		const struct stack_slot *slot = frame_state_slot(state, &value);

		value = slot ? symbolic_add(slot->value, cfa->offsets[1]) : unknown_value;
	}
	return symbolic_values_equal(&value, &wanted);
}

/*
 * A coroutine switch returns on a stack that it was given, to another caller than its own. It takes
 * that stack from an argument, whereas a realigned frame restores its stack pointer from a local.
 */
static bool may_switch_stacks(const struct frame_state *at_return, const struct abi *abi)
{
	const struct symbolic_value *cfa = &at_return->registers[abi->stack_pointer];

	if (cfa->base == abi->stack_pointer || cfa->base == abi->frame_pointer)
		return false;
	return cfa->loads || FIRST_ARGUMENTS & 1U << cfa->base;
}

bool frame_rules_find(struct frame_analyzer *analyzer, struct code_point point,
		      bool is_return_address, struct entry_point entry, struct frame_rules *rules)
{
	const struct abi *abi = analyzer->abi;
	size_t steps_left = MOST_STEPS;
	struct search onward = { analyzer, point, .steps_left = &steps_left };
	struct search inward = { analyzer, point_at(&onward, entry.address), point.address,
				 is_return_address, .steps_left = &steps_left };
	bool has_exit = rules_from_exits(&onward, is_return_address, rules);
	const struct symbolic_value *cfa = &rules->registers[abi->stack_pointer];
	bool is_proved = has_exit && !onward.assumes_returns;

	if (is_proved && !may_switch_stacks(&onward.result, abi))
		return true;
	/* A label that was taken for an entry would confirm the jump that ends its own block. */
	if (onward.has_assumed_tail_call && !entry.is_certain)
		return false;
	steps_left = MOST_STEPS;
	if (!entry.address || !(has_exit ? search_twice(&inward, NULL)
					 : entry.is_certain && search_run(&inward, NULL)))
		return false;
	if (has_exit && confirms(&inward.result, abi, cfa))
		return is_proved || rules_from_entry(&inward.result, abi, rules);
	return entry.is_certain && !inward.assumes_returns &&
	       rules_from_entry(&inward.result, abi, rules);
}

bool frame_pointer_is_set_at(struct frame_analyzer *analyzer, struct code_point point,
			     bool is_return_address, uint64_t entry)
{
	const struct abi *abi = analyzer->abi;
	struct symbolic_value link = symbolic_add(initial_value(abi->stack_pointer), -STACK_WORD);
	struct symbolic_value callers = initial_value(abi->frame_pointer);
	size_t steps_left = MOST_STEPS;
	struct search inward = { analyzer, code_point_after(point, entry - point.address),
				 point.address, is_return_address, .steps_left = &steps_left };

	if (!search_twice(&inward, NULL))
		return false;
	const struct stack_slot *slot = frame_state_slot(&inward.result, &link);

	return slot && symbolic_values_equal(&slot->value, &callers) &&
	       symbolic_values_equal(&inward.result.registers[abi->frame_pointer], &link);
}

bool frame_is_built_at(struct frame_analyzer *analyzer, struct code_point point)
{
	uint8_t sp = analyzer->abi->stack_pointer;
	struct symbolic_value at_entry = symbolic_add(initial_value(sp), STACK_WORD);
	size_t steps_left = QUICK_STEPS;
	struct search search = { analyzer, point, .steps_left = &steps_left };
	struct frame_rules rules;

	return rules_from_exits(&search, false, &rules) &&
	       !symbolic_values_equal(&rules.registers[sp], &at_entry);
}
