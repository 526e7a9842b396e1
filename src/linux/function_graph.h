/*
 * ftrace's function_graph tracer, which follows every function at once.
 *
 * Before Linux 6.10 there is one for the whole machine, and no descriptor holds it. So a guard
 * process puts its settings back when Sonde ends, however that happens.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct function_graph;

struct function_event {
	uint64_t time;
	uint64_t address;
	uint32_t thread; /* in the first pid namespace */
	uint32_t cpu;
	int32_t depth;
	bool is_return;
	bool is_in_interrupt;
};

/* With `roots`, only what runs inside those functions is traced. It is to be destroyed even after a
 * failure. */
MUST_CHECK struct error *function_graph_create(const text_vector *roots, uint64_t buffer_size,
					       struct function_graph **graph);
void function_graph_destroy(struct function_graph *graph);

void function_graph_stop(struct function_graph *graph);
/* Takes the events up to about `time`, and returns how many the kernel has lost. */
uint64_t function_graph_read(struct function_graph *graph, uint64_t time,
			     void (*accept)(void *context, const struct function_event *event),
			     void *context);
