/*
 * Serves wide, empty clauses from the function_graph tracer. Programs report each change of the
 * thread-local flag that gates such a clause, and an event counts if its thread's flag was set.
 */
#pragma once

#include "dtrace/script.h"
#include "linux/function_graph.h"

struct d_function_graph;

/* It gives NULL if no clause needs it, and is to be destroyed even after a failure. */
MUST_CHECK struct error *d_function_graph_create(const struct d_script *script,
						 struct d_function_graph **graph);
void d_function_graph_destroy(struct d_function_graph *graph);

struct function_graph *d_function_graph_tracer(struct d_function_graph *graph);
/* These take their input in time order. */
void d_function_graph_set_gate(struct d_function_graph *graph, const struct d_gate_record *change);
/* Makes the record of the clause after the one at *position, from 0 on. False if there is no more.
 */
bool d_function_graph_next_record(struct d_function_graph *graph,
				  const struct function_event *event, size_t *position,
				  struct d_record *record);
