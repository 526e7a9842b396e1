/*
 * Serves empty clauses on many kernel functions from ftrace's function_graph tracer. The BPF
 * programs report each change of the thread-local flag that gates such a clause, and a traced call
 * counts if its thread's flag was set.
 */
#pragma once

#include "dtrace/script.h"
#include "linux/function_graph.h"

struct d_function_graph;

/* *graph is NULL if no clause needs the tracer. Destroy it even after a failure. */
MUST_CHECK struct error *d_function_graph_create(const struct d_script *script,
						 struct d_function_graph **graph);
void d_function_graph_destroy(struct d_function_graph *graph);

struct function_graph *d_function_graph_tracer(struct d_function_graph *graph);
/* Call these two in the time order of their inputs. */
void d_function_graph_set_gate(struct d_function_graph *graph, const struct d_gate_record *change);
/*
 * Iterates over the clauses that fire for `event`, making each one's record. Start with *position
 * at 0. False at the end.
 */
bool d_function_graph_next_record(struct d_function_graph *graph,
				  const struct function_event *event, size_t *position,
				  struct d_record *record);
