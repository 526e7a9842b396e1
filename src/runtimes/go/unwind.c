#include "runtimes/go/unwind.h"

#include "base/text.h"
#include "runtimes/captures.h"
#include "runtimes/go/pclntab.h"

/* runtime.cgocallback is no longer than this. */
#define CALLBACK_SIZE_LIMIT (4 * KIB)

/* The functions that switch between a goroutine's stack and the thread's system stack. */
enum {
	/* runtime.systemstack: on the system stack, resume at the goroutine's saved PC and SP. */
	UNWIND_SYSTEM_STACK = UNWIND_RUNTIME,
	/* runtime.morestack: the same, but outermost once the goroutine is descheduled. */
	UNWIND_MORE_STACK,
	/* runtime.asmcgocall: the same, but its frame size does not hold at its call of C. */
	UNWIND_C_CALL,
	/* runtime.cgocallback: by its frame on the system stack; see leave_callback(). */
	UNWIND_CALLBACK,
};

/* Kept in the unwinder's scratch words, and initialized from struct go_stacks. */
struct switches {
	uint64_t has_begun;
	uint64_t resume_sp;
	uint64_t resume_pc;
	uint64_t callback_sp;
};

_Static_assert(sizeof(struct switches) <= UNWIND_SCRATCH_WORDS * sizeof(uint64_t), "too large");

static bool is_outermost(const struct go_function *function)
{
	const char *name = function->name;

	/* Go marks its signal trampoline as outermost, but the interrupted code lies beyond it. */
	return (function->is_outermost && strcmp(name, "runtime.sigtramp") != 0) ||
	       text_starts_with(name, "_rt0_") ||
	       TEXT_IS_ANY(name, "runtime.goexit", "runtime.mcall", "runtime.mstart",
			   "runtime.rt0_go");
}

static uint8_t kind_of(const struct go_function *function, int64_t frame_size)
{
	const char *name = function->name;

	if (!strcmp(name, "runtime.morestack"))
		return UNWIND_MORE_STACK;
	if (!strcmp(name, "runtime.systemstack"))
		return UNWIND_SYSTEM_STACK;
	if (!strcmp(name, "runtime.asmcgocall"))
		return UNWIND_C_CALL;
	if (!strcmp(name, "runtime.cgocallback"))
		return UNWIND_CALLBACK;
	/* These call the vDSO on the system stack. */
	if (frame_size && TEXT_IS_ANY(name, "runtime.nanotime1", "runtime.walltime",
				      "runtime.walltime1", "time.now", "runtime.vgetrandom1"))
		return UNWIND_TRUSTED_FRAME;
	if (is_outermost(function))
		return UNWIND_OUTERMOST;
	return strcmp(name, "runtime.clone") == 0 ? UNWIND_AFTER_CLONE : UNWIND_CFI;
}

bool go_describe_frame(const void *table, uint64_t address, struct frame_layout *frame)
{
	struct go_function function;

	if (!pclntab_find(table, address, &function))
		return false;
	int64_t size = go_frame_size(table, &function, address);
	uint8_t kind = kind_of(&function, size);

	*frame = (struct frame_layout){
		.function_start = function.start,
		.size = size,
		.kind = kind,
		.interrupts_caller =
			TEXT_IS_ANY(function.name, "runtime.asyncPreempt", "runtime.sigpanic"),
		.is_placeholder = !strcmp(function.name, "runtime.systemstack_switch"),
		/* Beyond a callback, the frame pointers skip the C frames. */
		.breaks_callchain = kind == UNWIND_CALLBACK,
	};
	return size >= 0;
}

static struct switches *switches_of(struct unwind_state *state)
{
	struct switches *switches = (struct switches *)state->scratch;

	if (!switches->has_begun && state->runtimes) {
		const struct go_stacks *found = &state->runtimes->stacks.go;

		*switches = (struct switches){ true, found->resume_sp, found->resume_pc,
					       found->callback_sp };
	}
	return switches;
}

/* Whether the current address follows a direct call to the small function that holds `pc`. */
static bool has_called(struct unwind_state *state, uint64_t pc)
{
	uint64_t callee;

	return code_follows_call(unwind_code_at(state, registers_pc(&state->registers)), &callee) &&
	       pc - callee < CALLBACK_SIZE_LIMIT;
}

/*
 * runtime.cgocallback has two frames of one size. The one on the system stack returns to C, and its
 * first word points to that of the next outer callback. The one on the goroutine's stack "returns"
 * to where the goroutine called C, which is resumed once the C frames have led to asmcgocall.
 */
static enum unwind_step leave_callback(struct unwind_state *state, struct switches *switches,
				       const struct unwind_rule *rule)
{
	uint64_t pc = registers_pc(&state->registers);
	uint64_t sp = registers_sp(&state->registers);

	if (unwind_follow_rules(state, rule) != STEP_TAKEN)
		return STEP_UNREADABLE;
	if (!has_called(state, pc)) {
		switches->resume_pc = registers_pc(&state->registers);
		switches->resume_sp = registers_sp(&state->registers);
		sp = switches->callback_sp;
		unwind_move_to(state, pc, sp);
		if (!sp || unwind_follow_rules(state, rule) != STEP_TAKEN || !has_called(state, pc))
			return STEP_UNREADABLE;
		state->extra_switches++;
	}
	/* A thread's first callback points to itself. */
	if (sp == switches->callback_sp &&
	    (!unwind_read_word(state, sp, &switches->callback_sp) || switches->callback_sp <= sp))
		switches->callback_sp = 0;
	return STEP_TAKEN;
}

enum unwind_step go_leave_frame(struct unwind_state *state, const struct unwind_rule *rule,
				bool is_innermost)
{
	struct switches *switches = switches_of(state);

	if (rule->kind == UNWIND_CALLBACK)
		return leave_callback(state, switches, rule);
	if (switches->resume_sp) {
		unwind_move_to(state, switches->resume_pc, switches->resume_sp);
		switches->resume_sp = 0;
		return STEP_RESUMED;
	}
	if (is_innermost || rule->kind == UNWIND_SYSTEM_STACK)
		return unwind_follow_rules(state, rule);
	return rule->kind == UNWIND_C_CALL ? STEP_UNREADABLE : STEP_NO_CALLER;
}
