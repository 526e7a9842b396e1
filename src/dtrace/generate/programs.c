/* Generates each BPF program: its hook's clauses in the script's order, and ERROR's for faults. */
#include <signal.h>

#include "dtrace/generate/generate.h"
#include "dtrace/generate/generator.h"
#include "dtrace/probe_table.h"

#define MEMORY_LIMIT (256 * MIB)
/* The most that the BPF library accesses beyond a masked offset. */
#define LIBRARY_REACH KIB
#define PROGRAM_SIZE_LIMIT 500000
#define FIRING_FUNCTION "fire"
/* How many of the traced processes' tail calls may be under way at once. */
#define FRAME_CAPACITY 65536

static void start_function(struct d_emitter *emitter, const char *name, bool is_global)
{
	struct d_program *program = emitter->program;

	d_push(emitter->script, &program->functions,
	       { name, (uint32_t)program->code.count, is_global });
	d_set_pseudo(emitter, D_MEMORY, BPF_PSEUDO_MAP_VALUE, D_MAP_MEMORY);
	emitter->scratch_used = emitter->layout->temporaries;
}

/* The tail call to the copier of user stacks never returns, so it comes last. */
static void emit_epilogue(struct d_emitter *emitter)
{
	const struct d_program *program = emitter->program;
	uint32_t copier = D_MAP_STACK_COPIERS + program->context;

	if (program->takes_user_stack)
		d_load(emitter, R0, D_FIRING(wants_user_stack));
	if (program->may_be_preempted)
		d_store_constant(emitter, D_FIRING(is_claimed), 0);
	if (program->takes_user_stack) {
		emitter->script->maps.items[copier] =
			(struct d_map){ BPF_MAP_TYPE_PROG_ARRAY, sizeof(uint32_t), sizeof(uint32_t),
					1 };
		d_leave_unless(emitter, BPF_JNE, R0, 0);
		d_move(emitter, R1, D_CONTEXT);
		d_set_pseudo(emitter, R2, BPF_PSEUDO_MAP_FD, copier);
		d_set(emitter, R3, 0);
		d_call_helper(emitter, BPF_FUNC_tail_call);
	}
	d_return(emitter);
}

/* After exit(), only END's clauses run. */
static void stop_if_asked(struct d_emitter *emitter, bool handles_error)
{
	d_label goes_on = d_new_label(emitter);

	if (d_runs_probe(emitter->program, D_END_ID))
		return;
	d_load(emitter, R0, D_SHARED(state));
	d_jump_if(emitter, BPF_JNE, R0, D_STOPPED, goes_on);
	if (handles_error || emitter->program->follows_tail_calls)
		d_return(emitter);
	else
		emit_epilogue(emitter);
	d_put_label(emitter, goes_on);
}

static void skip_unless_matched(struct d_emitter *emitter, const struct d_clause *clause,
				d_label skipped)
{
	size_t count = 0;

	vector_each(probe, &clause->probes)
		count += (*probe)->program == emitter->program;
	if (count == emitter->program->probes.count && !emitter->program->may_grow)
		return;
	d_emit_probe_entry(emitter);
	d_load(emitter, R0,
	       (struct d_place){ R0, (int32_t)(sizeof(struct d_probe_entry) + clause->index / 8),
				 1 });
	d_alu(emitter, BPF_AND, R0, 1 << clause->index % 8);
	d_jump_if(emitter, BPF_JEQ, R0, 0, skipped);
}

/* Returns whether any clause may fault. */
static bool emit_clauses(struct d_emitter *emitter, struct d_program *error)
{
	bool any_may_fault = false;

	vector_each(clause, &emitter->program->clauses) {
		d_label skipped = d_new_label(emitter);

		skip_unless_matched(emitter, *clause, skipped);
		bool may_fault = d_emit_clause(emitter, *clause, false);

		if ((*clause)->may_exit || (may_fault && error->clauses.count))
			stop_if_asked(emitter, false);
		d_put_label(emitter, skipped);
		d_resolve_jumps(emitter, (*clause)->body->at);
		any_may_fault |= may_fault;
		if (emitter->program->code.count > PROGRAM_SIZE_LIMIT)
			d_fail(emitter->script, (*clause)->body->at,
			       "this probe's clauses are too long for BPF; shorten them");
	}
	return any_may_fault;
}

/*
 * ERROR's clauses borrow the firing's state: arg1 is the clause, arg2 the action, arg4 the fault
 * and arg5 its value.
 */
static void emit_error_clauses(struct d_emitter *emitter, struct d_program *error)
{
	struct d_place borrowed =
		d_part(D_FIRING(probe), 0,
		       (uint64_t)(D_FIRING(fault_code).offset - D_FIRING(probe).offset));
	struct d_place saved = d_temporary(emitter, borrowed.size);
	struct d_place code = D_FIRING(fault_code);

	d_copy(emitter, saved, borrowed);
	d_zero(emitter, borrowed);
	d_store_constant(emitter, D_FIRING(probe), d_add_probe_table(emitter->script, error));
	d_copy(emitter, d_argument_place(1), D_FIRING(spare));
	d_copy(emitter, d_argument_place(2),
	       d_part(code, offsetof(union d_fault_code, parts.action), sizeof(uint16_t)));
	d_copy(emitter, d_argument_place(4),
	       d_part(code, offsetof(union d_fault_code, parts.fault), sizeof(uint16_t)));
	d_copy(emitter, d_argument_place(5), D_FIRING(fault_value));
	vector_each(clause, &error->clauses) {
		d_emit_clause(emitter, *clause, true);
		if ((*clause)->may_exit)
			stop_if_asked(emitter, true);
		d_resolve_jumps(emitter, (*clause)->body->at);
	}
	d_copy(emitter, borrowed, saved);
}

/* A global BPF function is verified only once, but cannot be given the program's context. */
static void emit_fault_function(struct d_emitter *emitter, struct d_program *error)
{
	bool needs_context = false;

	vector_each(clause, &error->clauses)
		needs_context |= (*clause)->needs_context;
	start_function(emitter, D_FAULT_FUNCTION, !needs_context);
	if (needs_context)
		d_move(emitter, D_CONTEXT, R2);
	d_emit_scratch_from(emitter, R1);
	d_emit_fault_record(emitter);
	if (error->clauses.count)
		emit_error_clauses(emitter, error);
	d_return(emitter);
	d_resolve_jumps(emitter, NULL);
}

/* The argument of bpf_loop()'s callback, which runs the clauses. It lies on the caller's stack. */
struct firing_call {
	uint64_t context;
	uint64_t scratch_offset;
};

/* One `ret` ends a whole chain of tail calls, so bpf_loop() runs the clauses for each return. */
static void emit_firing_loop(struct d_emitter *emitter)
{
	const struct d_place call = { D_FRAME, -(int32_t)sizeof(struct firing_call),
				      sizeof(struct firing_call) };

	emitter->script->maps.items[D_MAP_FRAMES] =
		(struct d_map){ BPF_MAP_TYPE_HASH, sizeof(struct d_frame_key),
				sizeof(struct d_frame), FRAME_CAPACITY };
	d_load(emitter, R0, D_FIRING(probe));
	d_alu(emitter, BPF_ADD, R0, (int32_t)d_step_offset(emitter->script));
	d_store(emitter, d_call_argument(0), R0);
	d_store(emitter, d_call_argument(1), D_CONTEXT);
	d_call_function(emitter, "d_take_step");
	d_store(emitter, d_word(call, offsetof(struct firing_call, context)), D_CONTEXT);
	d_store(emitter, d_word(call, offsetof(struct firing_call, scratch_offset)),
		D_SCRATCH_OFFSET);
	d_move(emitter, R1, R0);
	d_push(emitter->script, &emitter->references,
	       { (uint32_t)emitter->program->code.count, FIRING_FUNCTION });
	d_set_pseudo(emitter, R2, BPF_PSEUDO_FUNC, 0);
	d_set_address(emitter, R3, call);
	d_set(emitter, R4, 0);
	d_call_helper(emitter, BPF_FUNC_loop);
	emit_epilogue(emitter);
	d_resolve_jumps(emitter, NULL);
}

static void start_firing_function(struct d_emitter *emitter)
{
	d_label is_first = d_new_label(emitter);

	start_function(emitter, FIRING_FUNCTION, false);
	d_load(emitter, D_CONTEXT, D_FIELD_PLACE(R2, struct firing_call, context));
	d_load(emitter, R2, D_FIELD_PLACE(R2, struct firing_call, scratch_offset));
	d_emit_scratch_from(emitter, R2);
	d_jump_if(emitter, BPF_JEQ, R1, 0, is_first);
	d_call_function(emitter, "d_next_return");
	d_store_constant(emitter, D_FIRING(copied_size), 0);
	d_put_label(emitter, is_first);
	d_load(emitter, R0, D_SHARED(state));
	d_leave_unless(emitter, BPF_JEQ, R0, D_ACTIVE);
}

static struct d_fixup emit_program(struct d_emitter *emitter, struct d_program *error)
{
	struct d_fixup fixup = { .program = emitter->program };

	start_function(emitter, "sonde_dtrace", true);
	d_emit_prologue(emitter, &fixup);
	if (emitter->program->follows_tail_calls) {
		emit_firing_loop(emitter);
		start_firing_function(emitter);
	}
	d_emit_firing_start(emitter);
	bool may_fault = emit_clauses(emitter, error);

	if (emitter->program->follows_tail_calls)
		d_return(emitter);
	else
		emit_epilogue(emitter);
	d_resolve_jumps(emitter, NULL);
	if (may_fault)
		emit_fault_function(emitter, error);
	d_link(emitter);
	fixup.scratch_size = (uint32_t)d_round_up(
		MAX(emitter->scratch_size, emitter->layout->temporaries), D_SCRATCH_ALIGNMENT);
	return fixup;
}

static void emit_switch_program(struct d_emitter *emitter)
{
	start_function(emitter, "sonde_dtrace", true);
	d_set(emitter, D_SCRATCH_OFFSET, 0);
	d_call_function(emitter, "d_note_switch");
	d_return(emitter);
	d_link(emitter);
}

/*
 * The program at the dynamic linker's breakpoint. It sends SIGSTOP before it counts the change, or
 * Sonde's SIGCONT could come first.
 */
static void emit_dynamic_linker_program(struct d_emitter *emitter)
{
	emitter->program->context = d_program_for(emitter->script, &d_process_provider, 0)->context;
	start_function(emitter, "sonde_dtrace", true);
	d_load(emitter, R0, D_SHARED(state));
	d_leave_unless(emitter, BPF_JEQ, R0, D_ACTIVE);
	if (d_holds_for_libraries(emitter->script)) {
		d_set(emitter, R1, SIGSTOP);
		d_call_helper(emitter, BPF_FUNC_send_signal_thread);
	}
	d_set(emitter, R1, 1);
	d_add_atomically(emitter, D_SHARED(library_changes), R1, false);
	d_return(emitter);
	d_resolve_jumps(emitter, NULL);
}

static void fill_in_mask(struct d_script *script, uint64_t mask)
{
	vector_each(program, &script->programs) {
		vector_each(instruction, &(*program)->code) {
			if (instruction->code == (BPF_LD | BPF_DW) &&
			    instruction->src_reg == D_PSEUDO_MASK) {
				instruction->src_reg = 0;
				instruction->imm = (int32_t)mask;
			}
		}
	}
}

/*
 * Places the scratch areas, and sizes the script's memory: a power of two, plus as much as any
 * access reaches beyond a masked offset.
 */
static void size_memory(struct d_script *script, const struct d_layout *layout,
			const struct d_fixup *fixups, size_t count)
{
	uint64_t end = d_round_up(script->memory.size, D_SCRATCH_ALIGNMENT);
	uint64_t reach = MAX(LIBRARY_REACH, script->entry_size);
	uint64_t size = D_SCRATCH_ALIGNMENT;

	for (const struct d_fixup *fixup = fixups; fixup < fixups + count; fixup++) {
		struct bpf_insn *code = fixup->program->code.items;
		uint64_t stride =
			(uint64_t)fixup->scratch_size * (fixup->size_at ? D_AREAS_FOR_A_CPU : 1);

		code[fixup->stride_at].imm = (int32_t)stride;
		code[fixup->base_at].imm = (int32_t)end;
		if (fixup->size_at)
			code[fixup->size_at].imm = (int32_t)fixup->scratch_size;
		end += stride * layout->cpu_count;
		reach = MAX(reach, fixup->scratch_size + layout->copies.size);
	}
	if (end > MEMORY_LIMIT)
		d_fail(script, NULL,
		       "the script needs more than 256 MiB to work in; lower strsize or "
		       "scratchsize");
	while (size < end)
		size *= 2;
	script->maps.items[D_MAP_MEMORY] =
		(struct d_map){ BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), (uint32_t)(size + reach), 1 };
	fill_in_mask(script, size - 1);
}

void d_generate(struct d_script *script)
{
	struct d_layout layout = { 0 };
	VECTOR(struct d_fixup) fixups = { 0 };
	struct d_program *error = d_plan_programs(script);

	d_lay_out(script, &layout);
	vector_each(program, &script->programs)
		d_push(script, &fixups,
		       emit_program(&(struct d_emitter){ script, &layout, .program = *program },
				    error));
	if (script->uses_thread_clocks)
		emit_switch_program(&(struct d_emitter){
			script, &layout, .program = d_program_for(script, &d_switch_provider, 0) });
	if (script->dynamic_linker && script->watched_pids.count)
		emit_dynamic_linker_program(&(struct d_emitter){
			script, &layout,
			.program = d_program_for(script, &d_dynamic_linker_provider, 0) });
	size_memory(script, &layout, fixups.items, fixups.count);
}
