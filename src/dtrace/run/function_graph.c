#include "dtrace/run/function_graph.h"

#include "arch/system_calls.h"
#include "dtrace/providers/kernel_functions.h"
#include "dtrace/providers/provider.h"
#include "symbols/kernel/symbol_printer.h"

/* Deeper calls have lower frames, as on a stack. */
#define OUTERMOST_FRAME 4096

struct d_function_graph {
	const struct d_script *script;
	struct function_graph *tracer;
	struct symbol_printer *printer;
	struct map functions; /* by address */
	struct map gates;     /* the thread's process plus 1, by its id and the variable's */
};

static bool is_cleared_at(const struct d_variable *gate, uint32_t probe_id)
{
	vector_each(clause, &gate->clearers) {
		vector_each(probe, &(*clause)->probes) {
			if ((*probe)->id == probe_id)
				return true;
		}
	}
	return false;
}

/* If the flag is set only from a system call's entry to its return, nothing else need be traced. */
static bool find_roots(const struct d_variable *gate, struct arena *arena, text_vector *roots)
{
	vector_each(clause, &gate->setters) {
		vector_each(item, &(*clause)->probes) {
			const struct d_probe *probe = *item;
			AUTO_FREE char *root = string_format(SYSTEM_CALL_PREFIX "%s",
							     probe->names[D_FUNCTION_NAME]);

			if (probe->provider != &d_syscall_provider ||
			    strcmp(probe->names[D_PROBE], "entry") != 0 ||
			    !is_cleared_at(gate, probe->id + 1))
				return false;
			vector_push(roots, arena_copy_text(arena, root, strlen(root)));
		}
	}
	return true;
}

struct error *d_function_graph_create(const struct d_script *script,
				      struct d_function_graph **graph)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	CLEANUP(free_pointer_at) text_vector roots = { 0 };
	bool is_needed = false;
	bool has_roots = true;

	vector_each(variable, &script->variables) {
		is_needed |= (*variable)->is_gate;
		has_roots = has_roots &&
			    (!(*variable)->is_gate || find_roots(*variable, &arena, &roots));
	}
	*graph = is_needed ? NEW(struct d_function_graph) : NULL;
	if (!is_needed)
		return NULL;
	(*graph)->script = script;
	roots.count = has_roots ? roots.count : 0;
	TRY(symbol_printer_create(&(*graph)->printer));
	return function_graph_create(&roots, script->maps.items[D_MAP_RING].capacity,
				     &(*graph)->tracer);
}

void d_function_graph_destroy(struct d_function_graph *graph)
{
	if (!graph)
		return;
	function_graph_destroy(graph->tracer);
	symbol_printer_destroy(graph->printer);
	map_deinit(&graph->functions);
	map_deinit(&graph->gates);
	free(graph);
}

struct function_graph *d_function_graph_tracer(struct d_function_graph *graph)
{
	return graph->tracer;
}

static uint64_t gate_key(uint32_t thread, uint64_t variable)
{
	return variable << 32 | thread;
}

void d_function_graph_set_gate(struct d_function_graph *graph, const struct d_gate_record *change)
{
	uint64_t key = gate_key(change->record.thread, change->variable);

	if (change->value)
		map_put(&graph->gates, key, (void *)((uintptr_t)change->process + 1));
	else
		map_remove(&graph->gates, key);
}

static const struct d_probe *probe_at(struct d_function_graph *graph,
				      const struct function_event *event)
{
	static const struct d_kernel_function unknown;
	const struct d_kernel_function *function = map_get(&graph->functions, event->address);
	struct symbol_answer answer;

	if (!function && symbol_printer_ask(graph->printer, event->address, &answer))
		function = d_find_kernel_function(graph->script->kernel_functions,
						  answer.module ? answer.module : "vmlinux",
						  answer.name);
	function = function ? function : &unknown;
	map_put(&graph->functions, event->address, (void *)function);
	return function->probes[event->is_return];
}

bool d_function_graph_next_record(struct d_function_graph *graph,
				  const struct function_event *event, size_t *position,
				  struct d_record *record)
{
	if (!graph->gates.count ||
	    (event->is_in_interrupt && !graph->script->options.includes_interrupts))
		return false;
	const struct d_probe *probe = probe_at(graph, event);

	while (probe && *position < probe->clauses.count) {
		const struct d_clause *clause = probe->clauses.items[(*position)++];
		uintptr_t process = clause->gate
					    ? (uintptr_t)map_get(&graph->gates,
								 gate_key(event->thread,
									  clause->gate->entries.id))
					    : 0;

		if (!process)
			continue;
		*record = (struct d_record){ event->time,
					     clause->index,
					     probe->id,
					     event->cpu,
					     (int32_t)(process - 1),
					     (int32_t)event->thread,
					     .thread = event->thread,
					     .frame = (uint64_t)(OUTERMOST_FRAME - event->depth) };
		return true;
	}
	return false;
}
