/*
 * The syscall provider: the entry and return of each system call. Two raw tracepoints serve them
 * all, so enabling one probe takes as long as enabling every one.
 */
#include <errno.h>

#include "arch/x86_64/kernel_layout.h"
#include "dtrace/generate/emit.h"
#include "dtrace/kernel_types.h"
#include "dtrace/providers/provider.h"
#include "dtrace/syntax/parser.h"
#include "dtrace/types.h"

/* The kernel turns these into EINTR, or runs the call again. */
#define FIRST_RESTART_CODE 512
#define LAST_RESTART_CODE 516

enum hook {
	HOOK_ENTRY,
	HOOK_RETURN,
};

static void offer(struct d_search *search)
{
	for (uint32_t slot = 0; slot < SYSTEM_CALL_LIMIT; slot++) {
		const char *name = system_call_name(slot);

		for (uint32_t hook = HOOK_ENTRY; name && hook <= HOOK_RETURN; hook++)
			d_offer(search,
				(struct d_probe){
					{ "syscall", "vmlinux", name, hook ? "return" : "entry" },
					&d_syscall_provider,
					hook,
					slot,
					.id = D_FIRST_SYSCALL_ID + 2 * slot + hook });
	}
}

/* An entry's arguments have the types that the call's own tracepoint gives them. */
static struct d_argument argument(struct d_script *script, const struct d_probe *probe,
				  unsigned index)
{
	const char *name = probe->names[D_FUNCTION_NAME];
	struct d_argument plain = { .type = D_LONG(script) };

	if (index >= (probe->hook == HOOK_RETURN ? 2 : SYSTEM_CALL_ARGUMENT_COUNT))
		return (struct d_argument){ 0 };
	if (probe->hook == HOOK_RETURN)
		return plain;
	tracepoint_field_vector arguments;

	if (!tracepoint_format_read_syscall(name, &script->arena, &arguments))
		return plain;
	if (index >= arguments.count || arguments.items[index].kind == TRACEPOINT_DYNAMIC_ARRAY)
		return (struct d_argument){ 0 };
	struct d_type *type = d_parse_type_text(script, arguments.items[index].type);

	return type && d_is_scalar(type) ? (struct d_argument){ .type = type } : plain;
}

static void plan(struct d_script *script, struct d_program *program)
{
	(void)script;
	program->may_sleep = true;
}

static struct d_place saved_register(size_t offset)
{
	return (struct d_place){ R0, (int32_t)offset, sizeof(uint64_t) };
}

/* The tracepoints' second argument: the number at the entry, and the result at the return. */
static const struct d_place second_argument = { D_CONTEXT, sizeof(uint64_t), sizeof(uint64_t) };

static void emit_slot(struct d_emitter *emitter, const struct d_program *program)
{
	if (program->hook == HOOK_ENTRY) {
		d_load(emitter, R0, second_argument);
		return;
	}
	d_emit_saved_registers(emitter);
	d_load(emitter, R0, saved_register(offsetof(struct kernel_registers, syscall_number)));
}

/* As the C library gives it to a program: -1, with the reason in errno. */
static void emit_result(struct d_emitter *emitter)
{
	d_label succeeded = d_new_label(emitter);
	d_label is_final = d_new_label(emitter);

	d_load(emitter, R0, second_argument);
	d_jump_if(emitter, BPF_JLT, R0, -HIGHEST_ERRNO, succeeded);
	d_alu(emitter, BPF_NEG, R0, 0);
	d_store(emitter, D_FIRING(error_number), R0);
	d_jump_if(emitter, BPF_JLT, R0, FIRST_RESTART_CODE, is_final);
	d_jump_if(emitter, BPF_JGT, R0, LAST_RESTART_CODE, is_final);
	d_store_constant(emitter, D_FIRING(error_number), EINTR);
	d_put_label(emitter, is_final);
	d_set(emitter, R0, UINT64_MAX);
	d_put_label(emitter, succeeded);
	d_store(emitter, D_FIRING(arguments[0]), R0);
	d_store(emitter, D_FIRING(arguments[1]), R0);
}

/* Sonde's own calls would feed on their output. */
void d_leave_unless_native_call(struct d_emitter *emitter)
{
	uint32_t status = d_kernel_offset(emitter->script, "task_struct", "thread_info.status");
	uint32_t tgid = d_kernel_offset(emitter->script, "task_struct", "tgid");

	d_call_helper(emitter, BPF_FUNC_get_current_task_btf);
	d_load(emitter, R1, (struct d_place){ R0, (int32_t)status, sizeof(uint32_t) });
	d_alu(emitter, BPF_AND, R1, THREAD_IN_32_BIT_CALL);
	d_leave_unless(emitter, BPF_JEQ, R1, 0);
	d_load(emitter, R1, (struct d_place){ R0, (int32_t)tgid, sizeof(uint32_t) });
	d_load(emitter, R2, D_SHARED(tracer_tgid));
	d_alu_registers(emitter, BPF_XOR, R1, R2);
	d_leave_unless(emitter, BPF_JNE, R1, 0);
}

static void emit_filter(struct d_emitter *emitter, const struct d_program *program)
{
	(void)program;
	d_leave_unless_native_call(emitter);
}

static void emit_arguments(struct d_emitter *emitter, const struct d_program *program)
{
	struct d_script *script = emitter->script;

	if (program->hook == HOOK_RETURN) {
		emit_result(emitter);
		return;
	}
	if (!script->used_arguments)
		return;
	d_emit_saved_registers(emitter);
	for (unsigned i = 0; i < SYSTEM_CALL_ARGUMENT_COUNT; i++) {
		if (!(script->used_arguments & 1U << i))
			continue;
		d_load(emitter, R1, saved_register(system_call_argument_offset(i)));
		d_store(emitter, d_argument_place(i), R1);
	}
}

static struct error *attach(const struct d_program *program, int fd, struct d_links *links)
{
	return d_attach_tracepoint(program->hook == HOOK_ENTRY ? "sys_enter" : "sys_exit", fd,
				   links);
}

const struct d_provider d_syscall_provider = {
	.name = "syscall",
	.slot_count = SYSTEM_CALL_LIMIT,
	.hidden_frames = 2,
	.offer = offer,
	.argument = argument,
	.plan = plan,
	.emit_slot = emit_slot,
	.emit_filter = emit_filter,
	.emit_arguments = emit_arguments,
	.attach = attach,
};
