/* Puts the clauses of each hook into one program, in the script's order. */
#include "dtrace/generate/generate.h"
#include "dtrace/generate/generator.h"

#define SCRATCH_ALIGNMENT 64
#define MEMORY_LIMIT (256 * MIB)
/* The most that the library reaches beyond an offset. */
#define LIBRARY_REACH KIB
#define PROGRAM_SIZE_LIMIT 500000

/* What is known of a program only when all are made. */
struct draft {
	struct d_program *program;
	uint32_t stride_at;
	uint32_t base_at;
	uint32_t scratch_size;
};

static struct d_program *program_for(struct d_script *script, const struct d_provider *provider,
				     uint64_t hook)
{
	vector_each(program, &script->programs) {
		if ((*program)->provider == provider && (*program)->hook == hook)
			return *program;
	}
	d_push(script, &script->programs,
	       D_NEW(script, struct d_program, .provider = provider, .hook = hook));
	return vector_last(&script->programs);
}

static struct d_program *program_of(struct d_script *script, const struct d_probe *probe,
				    struct d_program *error)
{
	return probe->id == D_ERROR_ID ? error : program_for(script, probe->provider, probe->hook);
}

/* ERROR's clauses are returned apart, since they go into each program that can fault. */
static struct d_program gather_programs(struct d_script *script)
{
	struct d_program error = { &d_dtrace_provider, .hook = D_ERROR_ID };

	/* It always runs, to note which process is Sonde. */
	program_for(script, &d_dtrace_provider, D_BEGIN_ID);
	vector_each(probe, &script->probes) {
		struct d_program *program = program_of(script, *probe, &error);

		d_push(script, &program->probes, *probe);
	}
	vector_each(clause, &script->clauses) {
		vector_each(probe, &(*clause)->probes) {
			struct d_program *program = program_of(script, *probe, &error);

			if (!program->clauses.count || vector_last(&program->clauses) != *clause)
				d_push(script, &program->clauses, *clause);
		}
	}
	return error;
}

static void start_function(struct d_emitter *emitter, const char *name, bool is_global)
{
	struct d_program *program = emitter->program;

	d_push(emitter->script, &program->functions,
	       { name, (uint32_t)program->code.count, is_global });
	d_set_pseudo(emitter, D_MEMORY, BPF_PSEUDO_MAP_VALUE, D_MAP_MEMORY);
	emitter->scratch_used = emitter->layout->temporaries;
}

/* Leaves the probe's entry in the frame, since there is no scratch area yet. */
static void emit_probe_search(struct d_emitter *emitter, struct d_place found)
{
	const struct d_program *program = emitter->program;
	struct d_place table = d_add_probe_table(emitter, program);

	if (!program->provider->emit_slot) {
		d_set(emitter, R0, (uint64_t)table.offset);
		d_store(emitter, found, R0);
		return;
	}
	program->provider->emit_slot(emitter, program);
	d_leave_unless(emitter, BPF_JLT, R0, (int32_t)program->provider->slot_count);
	d_alu(emitter, BPF_MUL, R0, (int32_t)emitter->layout->entry_size);
	d_alu(emitter, BPF_ADD, R0, table.offset);
	d_store(emitter, found, R0);
	d_move(emitter, R1, D_MEMORY);
	d_alu_registers(emitter, BPF_ADD, R1, R0);
	d_load(emitter, R1, D_FIELD_PLACE(R1, struct d_probe_entry, id));
	d_leave_unless(emitter, BPF_JNE, R1, 0);
}

static void point_at_scratch(struct d_emitter *emitter)
{
	d_move(emitter, D_SCRATCH, D_MEMORY);
	d_alu_registers(emitter, BPF_ADD, D_SCRATCH, D_SCRATCH_OFFSET);
}

static void note_tracer(struct d_emitter *emitter)
{
	d_call_helper(emitter, BPF_FUNC_get_current_task);
	d_store(emitter, D_SHARED(tracer_task), R0);
	d_call_helper(emitter, BPF_FUNC_get_current_pid_tgid);
	d_alu(emitter, BPF_RSH, R0, 32);
	d_store(emitter, D_SHARED(tracer_tgid), R0);
}

static void emit_prologue(struct d_emitter *emitter, struct draft *draft)
{
	const struct d_place found = { D_FRAME, -(int32_t)sizeof(uint64_t), sizeof(uint64_t) };
	const struct d_program *program = emitter->program;

	d_move(emitter, D_CONTEXT, R1);
	emit_probe_search(emitter, found);
	if (d_runs_probe(program, D_BEGIN_ID))
		note_tracer(emitter);
	if (program->provider != &d_dtrace_provider) {
		d_load(emitter, R0, D_SHARED(state));
		d_leave_unless(emitter, BPF_JEQ, R0, D_ACTIVE);
	}
	d_call_helper(emitter, BPF_FUNC_get_smp_processor_id);
	d_leave_unless(emitter, BPF_JLT, R0, (int32_t)emitter->layout->cpu_count);
	d_move(emitter, D_SCRATCH_OFFSET, R0);
	draft->stride_at = (uint32_t)program->code.count;
	d_alu(emitter, BPF_MUL, D_SCRATCH_OFFSET, 0);
	draft->base_at = (uint32_t)program->code.count;
	d_alu(emitter, BPF_ADD, D_SCRATCH_OFFSET, 0);
	point_at_scratch(emitter);
	d_copy(emitter, D_FIRING(probe), found);
	d_zero(emitter, d_part(D_FIRING(time), 0, D_FIRING_RESET_SIZE));
	if (program->provider->emit_arguments)
		program->provider->emit_arguments(emitter, program);
	d_zero(emitter, emitter->layout->locals);
	d_resolve_jumps(emitter, NULL);
}

static bool takes_user_stack(const struct d_program *program)
{
	bool does = false;

	vector_each(clause, &program->clauses)
		does |= (*clause)->takes_user_stack;
	return does;
}

/* The program that copies a user stack never comes back, so it runs last. */
static void emit_epilogue(struct d_emitter *emitter, const struct d_program *error)
{
	uint32_t copier = D_MAP_STACK_COPIERS + d_context_of(emitter->program);

	if (takes_user_stack(emitter->program) || takes_user_stack(error)) {
		emitter->script->maps.items[copier] =
			(struct d_map){ BPF_MAP_TYPE_PROG_ARRAY, sizeof(uint32_t), sizeof(uint32_t),
					1 };
		d_load(emitter, R0, D_FIRING(wants_user_stack));
		d_leave_unless(emitter, BPF_JNE, R0, 0);
		d_move(emitter, R1, D_CONTEXT);
		d_set_pseudo(emitter, R2, BPF_PSEUDO_MAP_FD, copier);
		d_set(emitter, R3, 0);
		d_call_helper(emitter, BPF_FUNC_tail_call);
	}
	d_return(emitter);
}

/* After exit(), only END's clauses run. `error` is NULL among ERROR's own. */
static void stop_if_asked(struct d_emitter *emitter, const struct d_program *error)
{
	d_label goes_on = d_new_label(emitter);

	if (d_runs_probe(emitter->program, D_END_ID))
		return;
	d_load(emitter, R0, D_SHARED(state));
	d_jump_if(emitter, BPF_JNE, R0, D_STOPPED, goes_on);
	if (error)
		emit_epilogue(emitter, error);
	else
		d_return(emitter);
	d_put_label(emitter, goes_on);
}

static void skip_unless_matched(struct d_emitter *emitter, const struct d_clause *clause,
				d_label skipped)
{
	size_t count = 0;

	vector_each(probe, &clause->probes)
		count += d_is_served_by(*probe, emitter->program);
	if (count == emitter->program->probes.count)
		return;
	d_emit_probe_entry(emitter);
	d_load(emitter, R0,
	       (struct d_place){ R0, (int32_t)(sizeof(struct d_probe_entry) + clause->index / 8),
				 1 });
	d_alu(emitter, BPF_AND, R0, 1 << clause->index % 8);
	d_jump_if(emitter, BPF_JEQ, R0, 0, skipped);
}

/* Returns whether any may fault. */
static bool emit_clauses(struct d_emitter *emitter, const struct d_program *error)
{
	bool any_may_fault = false;

	vector_each(clause, &emitter->program->clauses) {
		d_label skipped = d_new_label(emitter);

		skip_unless_matched(emitter, *clause, skipped);
		bool may_fault = d_emit_clause(emitter, *clause, false);

		if ((*clause)->may_exit || (may_fault && error->clauses.count))
			stop_if_asked(emitter, error);
		d_put_label(emitter, skipped);
		d_resolve_jumps(emitter, (*clause)->body->at);
		any_may_fault |= may_fault;
		if (emitter->program->code.count > PROGRAM_SIZE_LIMIT)
			d_fail(emitter->script, (*clause)->body->at,
			       "this probe's clauses are too long for BPF; shorten them");
	}
	return any_may_fault;
}

/* ERROR borrows the firing: arg1 is the clause, arg2 the action, arg4 the fault and arg5 its value.
 */
static void emit_error_clauses(struct d_emitter *emitter, const struct d_program *error)
{
	struct d_place borrowed =
		d_part(D_FIRING(probe), 0, sizeof(uint64_t) + D_FIRING(arguments).size);
	struct d_place saved = d_temporary(emitter, borrowed.size);
	struct d_place code = D_FIRING(fault_code);

	d_copy(emitter, saved, borrowed);
	d_zero(emitter, borrowed);
	d_store_constant(emitter, D_FIRING(probe), d_add_probe_table(emitter, error).offset);
	d_copy(emitter, d_argument_place(1), D_FIRING(spare));
	d_copy(emitter, d_argument_place(2),
	       d_part(code, offsetof(union d_fault_code, parts.action), sizeof(uint16_t)));
	d_copy(emitter, d_argument_place(4),
	       d_part(code, offsetof(union d_fault_code, parts.fault), sizeof(uint16_t)));
	d_copy(emitter, d_argument_place(5), D_FIRING(fault_value));
	vector_each(clause, &error->clauses) {
		d_emit_clause(emitter, *clause, true);
		if ((*clause)->may_exit)
			stop_if_asked(emitter, NULL);
		d_resolve_jumps(emitter, (*clause)->body->at);
	}
	d_copy(emitter, borrowed, saved);
}

/* A global function is verified once, but cannot be given the context. */
static void emit_fault_function(struct d_emitter *emitter, const struct d_program *error)
{
	bool needs_context = false;

	vector_each(clause, &error->clauses)
		needs_context |= (*clause)->needs_context;
	start_function(emitter, D_FAULT_FUNCTION, !needs_context);
	if (needs_context)
		d_move(emitter, D_CONTEXT, R2);
	d_set_pseudo(emitter, D_SCRATCH_OFFSET, D_PSEUDO_MASK, 0);
	d_alu(emitter, BPF_AND, D_SCRATCH_OFFSET, -SCRATCH_ALIGNMENT);
	d_alu_registers(emitter, BPF_AND, D_SCRATCH_OFFSET, R1);
	point_at_scratch(emitter);
	d_emit_fault_record(emitter);
	if (error->clauses.count)
		emit_error_clauses(emitter, error);
	d_return(emitter);
	d_resolve_jumps(emitter, NULL);
}

static struct draft emit_program(struct d_emitter *emitter, const struct d_program *error)
{
	struct draft draft = { .program = emitter->program };

	start_function(emitter, "sonde_dtrace", true);
	emit_prologue(emitter, &draft);
	bool may_fault = emit_clauses(emitter, error);

	emit_epilogue(emitter, error);
	d_resolve_jumps(emitter, NULL);
	if (may_fault)
		emit_fault_function(emitter, error);
	d_link(emitter);
	draft.scratch_size = (uint32_t)d_round_up(
		MAX(emitter->scratch_size, emitter->layout->temporaries), SCRATCH_ALIGNMENT);
	return draft;
}

static void emit_switch_program(struct d_emitter *emitter)
{
	start_function(emitter, "sonde_dtrace", true);
	d_set(emitter, D_SCRATCH_OFFSET, 0);
	d_call_function(emitter, "d_note_switch");
	d_return(emitter);
	d_link(emitter);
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

/* Its size is a power of two, and then as much as anything reaches beyond a masked offset. */
static void size_memory(struct d_script *script, const struct d_layout *layout,
			const struct draft *drafts, size_t count)
{
	uint64_t end = d_round_up(script->memory.size, SCRATCH_ALIGNMENT);
	uint64_t reach = MAX(LIBRARY_REACH, layout->entry_size);
	uint64_t size = SCRATCH_ALIGNMENT;

	for (const struct draft *draft = drafts; draft < drafts + count; draft++) {
		draft->program->code.items[draft->stride_at].imm = (int32_t)draft->scratch_size;
		draft->program->code.items[draft->base_at].imm = (int32_t)end;
		end += (uint64_t)draft->scratch_size * layout->cpu_count;
		reach = MAX(reach, draft->scratch_size + layout->copies.size);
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
	VECTOR(struct draft) drafts = { 0 };

	d_lay_out(script, &layout);
	struct d_program error = gather_programs(script);

	vector_each(program, &script->programs)
		d_push(script, &drafts,
		       emit_program(&(struct d_emitter){ script, &layout, .program = *program },
				    &error));
	if (script->uses_thread_clocks)
		emit_switch_program(&(struct d_emitter){
			script, &layout, .program = program_for(script, &d_switch_provider, 0) });
	size_memory(script, &layout, drafts.items, drafts.count);
}
