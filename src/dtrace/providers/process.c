/*
 * The uprobes of the pid provider and of USDT. One BPF program serves them all: each probed
 * instruction (a point) has an entry in the program's table, which says where that point's
 * arguments are. So a library that is loaded later needs only new entries.
 */
#include "dtrace/providers/process.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>

#include "base/text.h"
#include "dtrace/generate/emit.h"
#include "dtrace/providers/tail_calls.h"
#include "dtrace/types.h"
#include "symbols/demangle.h"

typedef VECTOR(struct breakpoint) breakpoint_vector;

const char *d_function_name(struct d_script *script, const struct symbol *function)
{
	const char *name = demangle(&script->arena, function->name);
	const char *part = strstr(function->name, ".part.");

	/*
	 * A function calls its own .part clone, so under one name it would seem to be entered
	 * twice.
	 */
	return part ? d_format_text(script, "%s%s", name, part) : name;
}

bool d_function_matches(struct d_search *search, const struct symbol *function)
{
	const char *pattern = search->patterns[D_FUNCTION_NAME];

	if (!*pattern || !fnmatch(pattern, function->name, 0))
		return true;
	if (!strpbrk(function->name, ".@") && !TEXT_STARTS_WITH_ANY(function->name, "_Z", "_R"))
		return false;
	const char *name = d_function_name(search->script, function);
	AUTO_FREE char *bare = string_format("%.*s", (int)strcspn(name, "(["), name);

	return !fnmatch(pattern, name, 0) || !fnmatch(pattern, bare, 0);
}

void d_accept_point(struct d_search *search, const char *provider, const char *function,
		    const char *name, const struct d_point *point)
{
	struct d_script *script = search->script;
	struct d_probe wanted = { { provider, point->binary->name, function, name },
				  .provider = &d_process_provider };

	/* A probe's entries in the table are fixed, so a later file of the same name needs its own.
	 */
	if (script->is_running)
		wanted.id = D_FIRST_PROCESS_ID +
			    strings_intern(&script->probe_titles,
					   d_format_text(script, "%s %zu",
							 d_probe_title(script, &wanted),
							 search->first_binary));
	struct d_probe *probe = d_accept_probe(search, wanted);

	vector_each(known, &probe->points) {
		if ((*known)->binary == point->binary && (*known)->address == point->address)
			return;
	}
	d_push(script, &probe->points,
	       memcpy(d_allocate(script, sizeof(*point)), point, sizeof(*point)));
}

/* The pid that the provider's name ends in. A pattern that ends otherwise can mean the target. */
static int32_t process_named(const struct d_search *search)
{
	const char *pattern = search->patterns[D_PROVIDER];
	const char *digits = pattern + strlen(pattern);
	int32_t target = search->script->target;

	if (target && (text_ends_with(pattern, d_format_text(search->script, "%d", target)) ||
		       text_ends_with(pattern, "*")))
		return target;
	while (digits > pattern && isdigit((unsigned char)digits[-1]))
		digits--;
	return digits > pattern && strlen(digits) < strlen("1000000000")
		       ? (int32_t)strtol(digits, NULL, 10)
		       : 0;
}

static void explain_absence(struct d_search *search, bool has_binaries, bool has_module)
{
	if (!has_binaries)
		search->obstacle = "no such process can be read, or it is no 64-bit program; check "
				   "the id, and run with sudo";
	else if (!has_module)
		search->obstacle =
			"the process has no such library; if it loads that later, add -Z";
	else if (!search->obstacle && !text_starts_with(search->patterns[D_PROVIDER], "pid"))
		search->advice = "-l -P '*$target' lists the process's probes, and with -Z a "
				 "library that is loaded later may match";
	else
		search->advice = "an inlined or stripped function has no probe, and with -Z a "
				 "library that is loaded later may match";
}

static void offer(struct d_search *search)
{
	struct d_script *script = search->script;
	const char *module = search->patterns[D_MODULE];
	int32_t pid = process_named(search);
	bool has_binaries = false;
	bool has_module = false;

	if (!strcmp(search->patterns[D_PROVIDER], "pid0"))
		search->obstacle = "$target is not set; name a process with -c or -p";
	if (!pid)
		return;
	const char *own = d_format_text(script, "pid%d", pid);

	if (!script->is_running)
		d_find_binaries(script, pid);
	for (size_t i = search->first_binary; i < script->binaries.count; i++) {
		struct d_binary *binary = script->binaries.items[i];

		has_binaries |= binary->pid == pid;
		if (binary->pid != pid || !d_binary_matches(binary, module))
			continue;
		has_module = true;
		if (text_starts_with(search->patterns[D_PROVIDER], "pid") &&
		    d_field_matches(search, D_PROVIDER, own))
			d_offer_functions(search, binary, own);
		else
			d_offer_usdt_probes(search, binary);
	}
	if (!script->is_running && has_binaries &&
	    (!has_module || !*module || strpbrk(module, "*?["))) {
		search->clause->awaits_libraries = true;
		script->awaits_returns |= text_starts_with(search->patterns[D_PROVIDER], "pid") &&
					  d_field_matches(search, D_PROBE, "return");
		d_push(script, &script->watched_pids, (uint32_t)pid);
	}
	explain_absence(search, has_binaries, has_module);
}

static struct d_argument argument(struct d_script *script, const struct d_probe *probe,
				  unsigned index)
{
	const struct d_point *point = probe->points.items[0];
	const struct operand *operand = &point->operands[index];

	if (index >= point->argument_count)
		return (struct d_argument){ 0 };
	return (struct d_argument){ .type = operand->unused_bits
						    ? d_integer_type(script,
								     8 - operand->unused_bits / 8U,
								     operand->is_signed)
						    : D_LONG(script) };
}

static void plan(struct d_script *script, struct d_program *program)
{
	if (!kernel_has_uprobes())
		d_fail(script, program->clauses.items[0]->descriptions.items->at,
		       "this kernel has no uprobes; use one that is built with "
		       "CONFIG_UPROBE_EVENTS");
	program->context = kernel_has_uprobe_multi() ? D_IN_UPROBE_LINK : D_IN_BREAKPOINT;
	program->has_cookies = program->has_operands = program->may_be_preempted =
		program->may_sleep = true;
	program->follows_tail_calls =
		d_follow_tail_calls(script, program) || script->awaits_returns;
}

static void emit_fetching(struct d_emitter *emitter, struct d_place place, unsigned index)
{
	d_load(emitter, R0, D_FIRING(probe));
	d_alu(emitter, BPF_ADD, R0,
	      (int32_t)(emitter->script->entry_size + index * sizeof(struct operand)));
	d_store(emitter, D_FIRING(call.arguments[0]), R0);
	d_store(emitter, D_FIRING(call.arguments[1]), D_CONTEXT);
	d_call_function(emitter, "d_fetch");
	d_store(emitter, place, R0);
}

static void emit_arguments(struct d_emitter *emitter, const struct d_program *program)
{
	for (unsigned i = 0; i < D_ARGUMENT_COUNT; i++) {
		if (emitter->script->used_arguments & 1U << i)
			emit_fetching(emitter, d_argument_place(i), i);
	}
	if (!emitter->script->options.indents_flow)
		return;
	emit_fetching(emitter, D_FIRING(frame), D_ARGUMENT_COUNT);
	if (program->follows_tail_calls) {
		d_label is_unknown = d_new_label(emitter);

		d_jump_if(emitter, BPF_JEQ, R0, 0, is_unknown);
		d_load(emitter, R1, D_FIRING(frame_shift));
		d_alu_registers(emitter, BPF_SUB, R0, R1);
		d_store(emitter, D_FIRING(frame), R0);
		d_put_label(emitter, is_unknown);
	}
}

static void list_breakpoints(const struct d_program *program, const struct d_binary *binary,
			     enum d_role role, breakpoint_vector *points)
{
	for (size_t i = program->attached_count; i < program->probes.count; i++) {
		const struct d_probe *probe = program->probes.items[i];

		for (size_t n = 0; n < probe->points.count; n++) {
			const struct d_point *point = probe->points.items[n];
			uint8_t own = point->exit.step.role;

			if (point->binary == binary && (own ? own : D_ROLE_TAIL_CALL) == role)
				vector_push(points,
					    { d_file_offset(binary, point->address),
					      point->semaphore
						      ? d_file_offset(binary, point->semaphore)
						      : 0,
					      probe->slot + n, probe->names[D_FUNCTION_NAME] });
		}
	}
}

/* Of the probes on one instruction the kernel runs the newest first. */
static struct error *attach(const struct d_program *program, int fd, struct d_links *links)
{
	vector_each(binary, &links->script->binaries) {
		const struct breakpoint_request request = { fd, (*binary)->fd, (*binary)->pid,
							    .is_multi = program->context ==
									D_IN_UPROBE_LINK };
		CLEANUP(free_pointer_at) breakpoint_vector points = { 0 };

		for (enum d_role role = D_ROLE_CALL; role > D_ROLE_PLAIN; role--)
			list_breakpoints(program, *binary, role, &points);
		d_attach_breakpoints(&request, points.items, points.count, links);
	}
	return NULL;
}

static const char *source(struct d_script *script, const struct d_probe *probe)
{
	return d_source_at(script, probe->points.items[0]->binary, probe->points.items[0]->address);
}

const struct d_provider d_process_provider = {
	.name = "pid or USDT",
	.hidden_frames = -1,
	.offer = offer,
	.argument = argument,
	.plan = plan,
	.emit_arguments = emit_arguments,
	.attach = attach,
	.source = source,
};

/* The dynamic linker calls this function for debuggers, before and after it maps libraries. */
static struct error *attach_to_dynamic_linker(const struct d_program *program, int fd,
					      struct d_links *links)
{
	const struct d_binary *linker = links->script->dynamic_linker;
	const char *name = "_dl_debug_state";
	uint64_t address = symbol_defined(linker->file, name).address;

	if (address)
		d_attach_breakpoints(
			&(struct breakpoint_request){ fd, linker->fd, linker->pid,
						      .is_multi = program->context ==
								  D_IN_UPROBE_LINK },
			&(struct breakpoint){ d_file_offset(linker, address), .name = name }, 1,
			links);
	return NULL;
}

const struct d_provider d_dynamic_linker_provider = {
	.name = "pid",
	.attach = attach_to_dynamic_linker,
};
