/*
 * The fbt provider: the entries and returns of the kernel's functions.
 *
 * A few get fentry and fexit, which cost least but take a program each. Many share one kprobe_multi
 * link. A kernel that has no such links gets one kprobe event in tracefs instead, and leaves a
 * clause with many probes to function_graph, which runs no BPF and so can serve only the simplest
 * clauses.
 */
#include "arch/operands.h"
#include "base/message.h"
#include "dtrace/generate/emit.h"
#include "dtrace/kernel_types.h"
#include "dtrace/providers/kernel_functions.h"
#include "dtrace/providers/provider.h"
#include "dtrace/types.h"

#define FEW_PROBES 8
#define MANY_FOR_GRAPH 256
#define MOST_WITHOUT_LINKS 2048
#define SLOW_COUNT 1000

enum hook {
	HOOK_ENTRIES,
	HOOK_RETURNS,
	HOOK_FIRST_TRAMPOLINE,
};

static bool is_return(const struct d_probe *probe)
{
	return (probe->id - D_FIRST_FUNCTION_ID) % 2;
}

static void offer_function(struct d_search *search, struct d_kernel_function *function)
{
	for (uint32_t side = 0; side < 2; side++) {
		struct d_probe probe = { { "fbt", function->module, function->name,
					   side ? "return" : "entry" },
					 &d_fbt_provider,
					 .id = D_FIRST_FUNCTION_ID + 2 * function->number + side,
					 .detail = function };

		if (!function->is_left_out) {
			const struct d_probe *kept = d_offer(search, probe);

			function->probes[side] = kept ? kept : function->probes[side];
		} else if (d_search_wants(search, &probe)) {
			search->script->left_out_count += !function->was_counted;
			function->was_counted = true;
			search->obstacle = "a probe there could hang or recurse, so Sonde leaves "
					   "it out; trace a caller instead";
		}
	}
}

static void offer(struct d_search *search)
{
	if (!d_field_matches(search, D_PROVIDER, "fbt") ||
	    (!d_field_matches(search, D_PROBE, "entry") &&
	     !d_field_matches(search, D_PROBE, "return")))
		return;
	struct d_kernel_functions *functions = d_kernel_functions(
		search->script, search->guesses ? "" : search->patterns[D_FUNCTION_NAME]);

	if (functions->obstacle && *search->patterns[D_PROVIDER])
		search->obstacle = functions->obstacle;
	vector_each(function, &functions->known)
		offer_function(search, *function);
}

static struct d_signature signature_of(struct d_script *script, const struct d_probe *probe)
{
	return d_kernel_signature(script, probe->names[D_MODULE], probe->names[D_FUNCTION_NAME]);
}

static struct d_argument argument(struct d_script *script, const struct d_probe *probe,
				  unsigned index)
{
	struct d_signature signature = signature_of(script, probe);
	struct d_type *type = NULL;

	if (is_return(probe))
		type = index == 1 ? signature.result : index ? NULL : D_INT(script);
	else if (index < signature.parameters.count)
		type = signature.parameters.items[index];
	return (struct d_argument){ .type = type && d_is_scalar(type) ? type : NULL };
}

/* The variable, if the clause is empty and its predicate is `self->NAME` or `self->NAME != 0`. */
static struct d_variable *gate_of(const struct d_clause *clause)
{
	const struct d_node *node = clause->predicate;

	if (node && node->kind == D_BINARY && node->operation == D_UNEQUAL &&
	    node->right->kind == D_NUMBER && !node->right->value)
		node = node->left;
	while (node && node->kind == D_CAST && node->type->size >= node->left->type->size)
		node = node->left;
	return node && node->kind == D_VARIABLE && node->variable->scope == D_THREAD &&
			       !node->list.count && !clause->body->list.count
		       ? node->variable
		       : NULL;
}

static size_t count_probes(const struct d_clause *clause)
{
	size_t count = 0;

	vector_each(probe, &clause->probes)
		count += (*probe)->provider == &d_fbt_provider;
	return count;
}

static void place_wide_clause(struct d_script *script, struct d_clause *clause, size_t count)
{
	clause->gate =
		count == clause->probes.count && !clause->awaits_libraries ? gate_of(clause) : NULL;
	if (clause->gate)
		clause->gate->is_gate = true;
	else if (count > MOST_WITHOUT_LINKS)
		d_fail(script, clause->descriptions.items->at,
		       "the clause on '%s' has %zu probes, and this kernel lacks kprobe "
		       "multi-attach; keep to %d, or leave its body empty with a predicate such as "
		       "/self->flag/",
		       clause->descriptions.items->text, count, MOST_WITHOUT_LINKS);
}

static bool needs_program(const struct d_probe *probe)
{
	vector_each(clause, &probe->clauses) {
		if (!(*clause)->gate)
			return true;
	}
	return false;
}

/* An fentry program cannot tail-call the program that copies a user stack. */
static bool suits_trampoline(struct d_script *script, const struct d_probe *probe)
{
	const struct d_kernel_function *function = probe->detail;

	vector_each(clause, &probe->clauses) {
		if ((*clause)->takes_user_stack)
			return false;
	}
	return needs_program(probe) && function->addresses.count == 1 &&
	       signature_of(script, probe).trampoline_id;
}

/* How many of the probes need a program. */
static size_t place_clauses(struct d_script *script)
{
	size_t total = 0;

	vector_each(clause, &script->clauses) {
		size_t count = count_probes(*clause);

		if (!script->kernel_functions->attaches_many && count > MANY_FOR_GRAPH)
			place_wide_clause(script, *clause, count);
	}
	vector_each(probe, &script->probes)
		total += (*probe)->provider == &d_fbt_provider && needs_program(*probe);
	return total;
}

static void choose_hooks(struct d_script *script)
{
	struct d_kernel_functions *functions = script->kernel_functions;

	if (!functions)
		return;
	bool shares_hooks = place_clauses(script) > FEW_PROBES;

	if (functions->lists_addresses)
		d_find_kernel_function_starts(functions);
	if (shares_hooks && !functions->attaches_many)
		shares_hooks = functions->uses_events = d_find_kernel_function_starts(functions);
	vector_each(item, &script->probes) {
		struct d_probe *probe = *item;

		if (probe->provider == &d_fbt_provider)
			probe->hook = !shares_hooks && suits_trampoline(script, probe)
					      ? HOOK_FIRST_TRAMPOLINE + probe->id
					      : is_return(probe);
	}
}

static void plan(struct d_script *script, struct d_program *program)
{
	const struct d_probe *first = program->probes.items[0];

	program->detects_interrupts = !script->options.includes_interrupts;
	/*
	 * The kernel runs the newest probe first, and an entry probe must see its true return
	 * address.
	 */
	program->attaches_early = is_return(first);
	program->may_be_refused = !script->kernel_functions->uses_events;
	if (program->hook >= HOOK_FIRST_TRAMPOLINE) {
		program->context = D_IN_TRAMPOLINE;
		program->hidden_frames = 2;
		program->attach_type = is_return(first) ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY;
		program->function_id = signature_of(script, first).trampoline_id;
		return;
	}
	program->runs_in_caller = is_return(first);
	program->has_cookies = !script->kernel_functions->uses_events;
	program->context =
		script->kernel_functions->attaches_many ? D_IN_KPROBE_LINK : D_IN_BREAKPOINT;
}

static void emit_slot(struct d_emitter *emitter, const struct d_program *program)
{
	struct d_map *slots = &emitter->script->maps.items[D_MAP_FUNCTION_SLOTS];

	if (program->context == D_IN_TRAMPOLINE) {
		d_set(emitter, R0, 0);
		return;
	}
	*slots = (struct d_map){ BPF_MAP_TYPE_HASH, sizeof(uint64_t), sizeof(uint64_t),
				 slots->capacity + 2 * program->slot_count };
	d_emit_kprobe_event_cookie(emitter, program->hook == HOOK_RETURNS);
}

static void emit_trampoline_arguments(struct d_emitter *emitter, bool is_exit)
{
	for (unsigned i = is_exit; i < (is_exit ? 2 : D_ARGUMENT_COUNT); i++) {
		if (!(emitter->script->used_arguments & 1U << i))
			continue;
		d_move(emitter, R1, D_CONTEXT);
		d_set(emitter, R2, i);
		d_set_address(emitter, is_exit ? R2 : R3, d_argument_place(i));
		d_call_helper(emitter, is_exit ? BPF_FUNC_get_func_ret : BPF_FUNC_get_func_arg);
	}
}

static void emit_operand(struct d_emitter *emitter, struct d_place place, struct operand operand)
{
	d_load(emitter, R3, (struct d_place){ D_CONTEXT, operand.base, sizeof(uint64_t) });
	if (operand.kind == OPERAND_REGISTER) {
		d_store(emitter, place, R3);
		return;
	}
	d_alu(emitter, BPF_ADD, R3, (int32_t)operand.value);
	d_set_address(emitter, R1, place);
	d_set(emitter, R2, place.size);
	d_call_helper(emitter, BPF_FUNC_probe_read_kernel);
}

static void emit_arguments(struct d_emitter *emitter, const struct d_program *program)
{
	struct operand top = operand_of_stack_pointer();

	if (program->context == D_IN_TRAMPOLINE) {
		emit_trampoline_arguments(emitter, program->attach_type == BPF_TRACE_FEXIT);
		return;
	}
	if (program->hook == HOOK_RETURNS) {
		emit_operand(emitter, d_argument_place(1), operand_of_result());
		return;
	}
	for (unsigned i = 0; i < D_ARGUMENT_COUNT; i++) {
		if (emitter->script->used_arguments & 1U << i)
			emit_operand(emitter, d_argument_place(i),
				     operand_of_argument(&c_convention, i));
	}
	if (emitter->script->options.indents_flow) {
		emit_operand(emitter, D_FIRING(frame), top);
		top.kind = OPERAND_MEMORY;
		emit_operand(emitter, D_FIRING(return_address), top);
	}
}

static struct error *attach(const struct d_program *program, int fd, struct d_links *links)
{
	const struct breakpoint_request request = { fd, -1,
						    .is_return = program->hook == HOOK_RETURNS,
						    .is_multi =
							    program->context == D_IN_KPROBE_LINK };
	LOCAL_VECTOR(struct breakpoint, points);

	if (program->context == D_IN_TRAMPOLINE)
		return d_attach_tracepoint(NULL, fd, links);
	vector_each(probe, &program->probes) {
		const struct d_kernel_function *function = (*probe)->detail;

		vector_each(address, &function->addresses)
			vector_push(&points, { *address, 0, (*probe)->slot, function->name });
	}
	if (points.count >= SLOW_COUNT && !links->is_quiet)
		message("attaching to the %s of %zu kernel functions",
			request.is_return ? "returns" : "entries", points.count);
	if (!program->has_cookies)
		return d_attach_kprobe_event(&request, points.items, points.count, links);
	d_attach_breakpoints(&request, points.items, points.count, links);
	return NULL;
}

static const char *source(struct d_script *script, const struct d_probe *probe)
{
	return strcmp(probe->names[D_MODULE], "vmlinux") != 0
		       ? NULL
		       : d_kernel_function_source(script, probe->names[D_FUNCTION_NAME]);
}

const struct d_provider d_fbt_provider = {
	.name = "fbt",
	.offer = offer,
	.argument = argument,
	.choose_hooks = choose_hooks,
	.plan = plan,
	.emit_slot = emit_slot,
	.emit_arguments = emit_arguments,
	.attach = attach,
	.source = source,
};
