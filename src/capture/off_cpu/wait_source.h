/*
 * The interface of a source of waits (off-CPU intervals): bpf_waits.c, or else switch_waits.c,
 * which uses perf's context-switch records.
 */
#pragma once

#include "capture/event_set.h"
#include "capture/sampler.h"
#include "model/wait.h"
#include "unwind/resolver.h"

/* What a source works with. It borrows all of it, and uses the resolver only once it has started.
 */
struct wait_environment {
	const struct sampling_request *request;
	struct event_set *events;
	struct resolver *resolver;
	struct sample_sink sink;
};

struct wait_source;

/* The last four may be NULL. */
struct wait_operations {
	void (*destroy)(struct wait_source *source);
	void (*start)(struct wait_source *source, uint64_t time);
	/* Reports long waits that are under way. Call it just after the rings were drained. */
	void (*report_long)(struct wait_source *source, uint64_t time);
	/* Nothing after `time` counts. */
	void (*halt)(struct wait_source *source, uint64_t time);
	/* Reports what was under way at the halt. Drain the rings before it, and again after it. */
	void (*finish)(struct wait_source *source);
	/* These two divide a recording. The first reports each thread's totals since its last. */
	void (*report_totals)(struct wait_source *source, uint64_t time);
	/* As `report_long`, but of all waits that are under way, short or reported before. */
	void (*report_all)(struct wait_source *source, uint64_t time);
	void (*visit_ids)(struct wait_source *source, const struct id_visitor *visitor);
	/*
	 * Takes one of the source's own records from the sampler's ring, with its stacks. Returns
	 * why the stack was cut, if it was.
	 */
	enum cut (*take_head)(struct wait_source *source, const struct sampler_head *head,
			      struct raw_sample *raw);
	/* Any record from perf's rings. */
	void (*take_record)(struct wait_source *source, const struct perf_event_header *header,
			    struct cursor body, uint32_t cpu);
	/* Called whenever the rings have been drained. */
	void (*catch_up)(struct wait_source *source);
	/* A CPU has come online. */
	void (*add_cpu)(struct wait_source *source, uint32_t cpu);
};

/* Each source's state begins with this. */
struct wait_source {
	const struct wait_operations *operations;
	struct wait_environment environment;
};

static inline void wait_source_deliver(struct wait_source *source, const struct wait *wait)
{
	source->environment.sink.accept_wait(source->environment.sink.context, wait);
}

/* The error's message can follow "because". */
MUST_CHECK struct error *bpf_waits_create(struct wait_environment environment,
					  struct sampler *sampler, struct wait_source **source);
/* Call it before the events are opened. */
struct wait_source *switch_waits_create(struct wait_environment environment);
