/* Generates a program's prologue, which finds the probe's table entry and a scratch area. */
#include "dtrace/generate/generator.h"
#include "dtrace/kernel_types.h"
#include "dtrace/probe_table.h"

/* In preempt_count: an NMI, a hard interrupt, or a soft one that is being served. */
#define INTERRUPT_BITS 0xff0100

/* Leaves the offset of the probe's entry on the BPF stack, since there is no scratch area yet. */
static void emit_probe_search(struct d_emitter *emitter, struct d_place found)
{
	struct d_program *program = emitter->program;
	int32_t table = d_add_probe_table(emitter->script, program);

	if (program->has_cookies) {
		d_call_helper(emitter, BPF_FUNC_get_attach_cookie);
	} else if (program->provider->emit_slot) {
		program->provider->emit_slot(emitter, program);
	} else {
		d_store_constant(emitter, found, table);
		return;
	}
	d_leave_unless(emitter, BPF_JLT, R0, (int32_t)program->slot_count);
	d_alu(emitter, BPF_MUL, R0, (int32_t)d_entry_size(emitter->script, program));
	d_alu(emitter, BPF_ADD, R0, table);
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

void d_emit_scratch_from(struct d_emitter *emitter, int offset)
{
	d_set_pseudo(emitter, D_SCRATCH_OFFSET, D_PSEUDO_MASK, 0);
	d_alu(emitter, BPF_AND, D_SCRATCH_OFFSET, -D_SCRATCH_ALIGNMENT);
	d_alu_registers(emitter, BPF_AND, D_SCRATCH_OFFSET, offset);
	point_at_scratch(emitter);
}

static uint32_t emit_placeholder(struct d_emitter *emitter, int operation, int target)
{
	d_alu(emitter, operation, target, 0);
	return (uint32_t)emitter->program->code.count - 1;
}

static void emit_scratch_choice(struct d_emitter *emitter, struct d_fixup *fixup)
{
	d_call_helper(emitter, BPF_FUNC_get_smp_processor_id);
	d_leave_unless(emitter, BPF_JLT, R0, (int32_t)emitter->layout->cpu_count);
	d_move(emitter, D_SCRATCH_OFFSET, R0);
	fixup->stride_at = emit_placeholder(emitter, BPF_MUL, D_SCRATCH_OFFSET);
	fixup->base_at = emit_placeholder(emitter, BPF_ADD, D_SCRATCH_OFFSET);
	if (!emitter->program->may_be_preempted) {
		point_at_scratch(emitter);
		return;
	}
	fixup->size_at = emit_placeholder(emitter, BPF_MOV, R0);
	d_alu(emitter, BPF_LSH, R0, 32);
	d_alu_registers(emitter, BPF_OR, D_SCRATCH_OFFSET, R0);
	d_call_function(emitter, "d_claim");
	d_leave_unless(emitter, BPF_JNE, R0, 0);
	d_emit_scratch_from(emitter, R0);
}

static void note_tracer(struct d_emitter *emitter)
{
	d_call_helper(emitter, BPF_FUNC_get_current_task);
	d_store(emitter, D_SHARED(tracer_task), R0);
	d_call_helper(emitter, BPF_FUNC_get_current_pid_tgid);
	d_alu(emitter, BPF_RSH, R0, 32);
	d_store(emitter, D_SHARED(tracer_tgid), R0);
}

/* A program can read preempt_count only if the kernel was built with CONFIG_KALLSYMS_ALL. */
static void emit_interrupt_level(struct d_emitter *emitter)
{
	struct d_layout *layout = emitter->layout;
	struct d_program *program = emitter->program;
	size_t start = program->code.count;

	if (!layout->has_sought_preemption_count)
		layout->preemption_count =
			d_kernel_preemption_count(emitter->script, &layout->preemption_offset);
	d_set_pseudo(emitter, R1, BPF_PSEUDO_BTF_ID, layout->preemption_count);
	if (!layout->has_sought_preemption_count &&
	    !kernel_accepts(BPF_PROG_TYPE_KPROBE, 0, program->code.items + start,
			    program->code.count - start))
		layout->preemption_count = 0;
	layout->has_sought_preemption_count = true;
	if (!layout->preemption_count) {
		program->code.count = start;
		emitter->script->cannot_detect_interrupts = true;
		return;
	}
	d_call_helper(emitter, BPF_FUNC_this_cpu_ptr);
	d_load(emitter, R0,
	       (struct d_place){ R0, (int32_t)layout->preemption_offset, sizeof(uint32_t) });
	d_alu(emitter, BPF_AND, R0, INTERRUPT_BITS);
	d_store(emitter, D_FIRING(interrupt_level), R0);
}

static bool cares_for_interrupts(const struct d_script *script)
{
	bool does = script->options.indents_flow;

	vector_each(variable, &script->variables)
		does |= (*variable)->scope == D_THREAD;
	return does;
}

void d_emit_prologue(struct d_emitter *emitter, struct d_fixup *fixup)
{
	const struct d_place found = { D_FRAME, -(int32_t)sizeof(uint64_t), sizeof(uint64_t) };
	const struct d_program *program = emitter->program;
	const struct d_provider *provider = program->provider;

	d_move(emitter, D_CONTEXT, R1);
	emit_probe_search(emitter, found);
	if (d_runs_probe(program, D_BEGIN_ID))
		note_tracer(emitter);
	if (provider != &d_dtrace_provider) {
		d_load(emitter, R0, D_SHARED(state));
		d_leave_unless(emitter, BPF_JEQ, R0, D_ACTIVE);
	}
	if (provider->emit_filter)
		provider->emit_filter(emitter, program);
	emit_scratch_choice(emitter, fixup);
	d_copy(emitter, D_FIRING(probe), found);
	d_zero(emitter, d_part(D_FIRING(time), 0, D_FIRING_RESET_SIZE));
	if (program->detects_interrupts && cares_for_interrupts(emitter->script))
		emit_interrupt_level(emitter);
	d_resolve_jumps(emitter, NULL);
}

void d_emit_firing_start(struct d_emitter *emitter)
{
	const struct d_program *program = emitter->program;

	if (program->provider->emit_arguments)
		program->provider->emit_arguments(emitter, program);
	d_zero(emitter, emitter->layout->locals);
	d_resolve_jumps(emitter, NULL);
}
