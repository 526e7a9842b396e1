/* DTrace's stable providers proc, sched and io, each probe on one of Linux's tracepoints. */
#include <errno.h>
#include <sys/syscall.h>

#include "arch/x86_64/kernel_layout.h"
#include "dtrace/generate/emit.h"
#include "dtrace/kernel_types.h"
#include "dtrace/providers/provider.h"
#include "dtrace/syntax/parser.h"

#define EXIT_CAPACITY 16384
#define MOST_ARGUMENTS 4

/* Where an argument comes from: the tracepoint's own, counted from 1, or one of these. */
enum {
	FROM_NOWHERE,
	FROM_EXEC_PATH = 100,
	FROM_EXEC_ERROR,
};

enum filter {
	ALWAYS,
	IF_PROCESS, /* the second argument is a process's first thread */
	IF_LAST_THREAD,
	IF_EXEC,
	IF_EXEC_FAILED,
	IF_SWITCHED,
};

/* A type, or "=" and an inline of the prelude that gives the value. */
struct stable_argument {
	int from;
	const char *type;
};

#define THREAD(from)                                                                               \
	{ from, "lwpsinfo_t *" },                                                                  \
	{                                                                                          \
		from, "psinfo_t *"                                                                 \
	}
#define REQUEST                                                                                    \
	{ 1, "bufinfo_t *" }, { 1, "devinfo_t *" },                                                \
	{                                                                                          \
		FROM_NOWHERE, "fileinfo_t *"                                                       \
	}

static const struct stable_probe {
	const char *provider;
	const char *name;
	const char *tracepoint;
	enum filter filter;
	struct stable_argument arguments[MOST_ARGUMENTS];
} probes[] = {
	{ "proc", "create", "sched_process_fork", IF_PROCESS, { { 2, "psinfo_t *" } } },
	{ "proc", "lwp-create", "sched_process_fork", ALWAYS, { THREAD(2) } },
	{ "proc", "exec", "sys_enter", IF_EXEC, { { FROM_EXEC_PATH, "=__exec_path" } } },
	{ "proc", "exec-failure", "sys_exit", IF_EXEC_FAILED, { { FROM_EXEC_ERROR, "int" } } },
	{ "proc", "exec-success", "sched_process_exec", ALWAYS, { { 0 } } },
	{ "proc",
	  "exit",
	  "sched_process_exit",
	  IF_LAST_THREAD,
	  { { FROM_NOWHERE, "=__exit_reason" } } },
	{ "proc", "lwp-exit", "sched_process_exit", ALWAYS, { { 0 } } },
	{ "proc", "signal-send", "signal_generate", ALWAYS, { THREAD(3), { 1, "int" } } },
	{ "proc", "signal-handle", "signal_deliver", ALWAYS, { { 1, "int" } } },
	{ "sched", "on-cpu", "sched_exit_tp", IF_SWITCHED, { { 0 } } },
	{ "sched", "off-cpu", "sched_switch", ALWAYS, { THREAD(3) } },
	{ "sched", "wakeup", "sched_waking", ALWAYS, { THREAD(1) } },
	{ "io", "start", "block_rq_issue", ALWAYS, { REQUEST } },
	{ "io", "done", "block_rq_complete", ALWAYS, { REQUEST, { 2, NULL } } },
};

static void offer(struct d_search *search)
{
	for (uint32_t i = 0; i < COUNT_OF(probes); i++)
		d_offer(search,
			(struct d_probe){ { probes[i].provider, "vmlinux", "", probes[i].name },
					  &d_stable_provider,
					  .hook = i,
					  .id = D_FIRST_STABLE_ID + i });
}

static struct d_argument argument(struct d_script *script, const struct d_probe *probe,
				  unsigned index)
{
	const char *type =
		index < MOST_ARGUMENTS ? probes[probe->hook].arguments[index].type : NULL;

	if (type && *type == '=')
		return (struct d_argument){ d_look_up(script, type + 1)->definition->type,
					    .inline_name = type + 1 };
	return (struct d_argument){ .type = type ? d_parse_type_text(script, type) : NULL };
}

/* on-cpu must run in the thread that has arrived. Before Linux 6.16 only a kprobe does. */
static void plan(struct d_script *script, struct d_program *program)
{
	const struct stable_probe *probe = &probes[program->hook];

	program->may_sleep = probe->filter == IF_EXEC;
	if (probe->filter != IF_SWITCHED || d_kernel_typedef(script, "btf_trace_sched_exit_tp"))
		return;
	program->context = D_IN_BREAKPOINT;
	program->hidden_frames = 0;
	if (!kernel_has_kprobes())
		d_fail(script, program->clauses.items[0]->descriptions.items->at,
		       "sched:::on-cpu needs kprobes or Linux 6.16; use the next thread in "
		       "sched:::off-cpu's args[0]");
}

static struct d_place raw_argument(int number)
{
	return (struct d_place){ D_CONTEXT, (number - 1) * (int32_t)sizeof(uint64_t),
				 sizeof(uint64_t) };
}

/* Reads an int at R3 plus `offset` into R0. There is no scratch area yet. */
static void emit_reading(struct d_emitter *emitter, uint32_t offset)
{
	const struct d_place copy = { D_FRAME, -2 * (int32_t)sizeof(uint64_t), sizeof(uint32_t) };

	d_alu(emitter, BPF_ADD, R3, (int32_t)offset);
	d_set_address(emitter, R1, copy);
	d_set(emitter, R2, copy.size);
	d_call_helper(emitter, BPF_FUNC_probe_read_kernel);
	d_load(emitter, R0, copy);
}

/* R0 has a system call's number. */
static void leave_unless_exec(struct d_emitter *emitter)
{
	d_label is_exec = d_new_label(emitter);

	d_jump_if(emitter, BPF_JEQ, R0, SYS_execve, is_exec);
	d_leave_unless(emitter, BPF_JEQ, R0, SYS_execveat);
	d_put_label(emitter, is_exec);
	d_leave_unless_native_call(emitter);
}

/* Threads that exit together may each find that none is left. */
static void leave_unless_first_to_see_exit(struct d_emitter *emitter)
{
	const struct d_place key = { D_FRAME, -3 * (int32_t)sizeof(uint64_t),
				     2 * sizeof(uint64_t) };
	struct d_script *script = emitter->script;

	script->maps.items[D_MAP_EXITS] =
		(struct d_map){ BPF_MAP_TYPE_LRU_HASH, key.size, key.size, EXIT_CAPACITY };
	d_call_helper(emitter, BPF_FUNC_get_current_task_btf);
	d_load(emitter, R0,
	       (struct d_place){ R0,
				 (int32_t)d_kernel_offset(script, "task_struct", "group_leader"),
				 sizeof(void *) });
	d_load(emitter, R0,
	       (struct d_place){ R0, (int32_t)d_kernel_offset(script, "task_struct", "start_time"),
				 sizeof(uint64_t) });
	d_store(emitter, d_word(key, 0), R0);
	d_call_helper(emitter, BPF_FUNC_get_current_pid_tgid);
	d_alu(emitter, BPF_RSH, R0, 32);
	d_store(emitter, d_word(key, sizeof(uint64_t)), R0);
	d_update_entry(emitter, D_MAP_EXITS, key, key, BPF_NOEXIST);
	d_leave_unless(emitter, BPF_JNE, R0, -EEXIST);
}

static void emit_filter(struct d_emitter *emitter, const struct d_program *program)
{
	struct d_script *script = emitter->script;
	enum filter filter = probes[program->hook].filter;

	if (filter == IF_PROCESS) {
		/* Other threads send no signal when they exit. */
		d_load(emitter, R3, raw_argument(2));
		emit_reading(emitter, d_kernel_offset(script, "task_struct", "exit_signal"));
		d_leave_unless(emitter, BPF_JLE, R0, INT32_MAX);
	} else if (filter == IF_LAST_THREAD) {
		d_call_helper(emitter, BPF_FUNC_get_current_task_btf);
		d_load(emitter, R0,
		       (struct d_place){ R0,
					 (int32_t)d_kernel_offset(script, "task_struct", "signal"),
					 sizeof(void *) });
		d_load(emitter, R0,
		       (struct d_place){ R0,
					 (int32_t)d_kernel_offset(script, "signal_struct", "live"),
					 sizeof(int) });
		d_leave_unless(emitter, BPF_JEQ, R0, 0);
		leave_unless_first_to_see_exit(emitter);
	} else if (filter == IF_EXEC) {
		d_load(emitter, R0, raw_argument(2));
		leave_unless_exec(emitter);
	} else if (filter == IF_EXEC_FAILED) {
		d_load(emitter, R0, raw_argument(2));
		d_leave_unless(emitter, BPF_JGE, R0, -HIGHEST_ERRNO);
		d_emit_saved_registers(emitter);
		d_load(emitter, R0, D_FIELD_PLACE(R0, struct kernel_registers, syscall_number));
		leave_unless_exec(emitter);
	} else if (filter == IF_SWITCHED && program->context == D_IN_TRACEPOINT) {
		d_load(emitter, R0, raw_argument(1));
		d_leave_unless(emitter, BPF_JNE, R0, 0);
	}
}

static void emit_exec_path(struct d_emitter *emitter)
{
	d_label is_first = d_new_label(emitter);

	d_emit_saved_registers(emitter);
	d_move(emitter, R1, R0);
	d_load(emitter, R0,
	       (struct d_place){ R1, (int32_t)system_call_argument_offset(0), sizeof(uint64_t) });
	d_load(emitter, R2, raw_argument(2));
	d_jump_if(emitter, BPF_JEQ, R2, SYS_execve, is_first);
	d_load(emitter, R0,
	       (struct d_place){ R1, (int32_t)system_call_argument_offset(1), sizeof(uint64_t) });
	d_put_label(emitter, is_first);
}

static void emit_arguments(struct d_emitter *emitter, const struct d_program *program)
{
	for (unsigned i = 0; i < MOST_ARGUMENTS; i++) {
		int from = probes[program->hook].arguments[i].from;

		if (from == FROM_NOWHERE || !(emitter->script->used_arguments & 1U << i))
			continue;
		if (from == FROM_EXEC_PATH)
			emit_exec_path(emitter);
		else
			d_load(emitter, R0, raw_argument(from == FROM_EXEC_ERROR ? 2 : from));
		if (from == FROM_EXEC_ERROR)
			d_alu(emitter, BPF_NEG, R0, 0);
		d_store(emitter, d_argument_place(i), R0);
	}
}

static struct error *attach(const struct d_program *program, int fd, struct d_links *links)
{
	static const char *const names[] = { "finish_task_switch.isra.0", "finish_task_switch" };

	if (program->context == D_IN_TRACEPOINT)
		return d_attach_tracepoint(probes[program->hook].tracepoint, fd, links);
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		int link = breakpoints_attach(&(struct breakpoint_request){ fd, .file = -1 },
					      &(struct breakpoint){ .name = names[i] }, 1);

		if (link >= 0) {
			vector_push(&links->fds, link);
			return NULL;
		}
	}
	return error_create("sched:::on-cpu cannot attach to finish_task_switch; use the next "
			    "thread in sched:::off-cpu's args[0]");
}

const struct d_provider d_stable_provider = {
	.name = "proc, sched or io",
	.hidden_frames = 2,
	.offer = offer,
	.argument = argument,
	.plan = plan,
	.emit_filter = emit_filter,
	.emit_arguments = emit_arguments,
	.attach = attach,
};
