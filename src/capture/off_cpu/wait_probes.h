/* Loads and controls capture/bpf/waits.bpf.c, whose programs write to a sampler's rings. */
#pragma once

#include "capture/bpf/waits_abi.h"
#include "capture/sampler.h"

struct wait_probes;

struct wait_scope {
	struct wait_settings settings;
	struct sampler_settings copying;
	id_vector cpus; /* borrowed; empty for all */
};

/* Attaches the programs; they record nothing yet. The error's message can follow "because". */
MUST_CHECK struct error *wait_probes_create(struct sampler *sampler, const struct wait_scope *scope,
					    struct wait_probes **probes);
/* Destroy it before its sampler. */
void wait_probes_destroy(struct wait_probes *probes);

typedef void (*wait_record_visitor)(void *context, const struct wait_record *record);

/* Call it after a CPU has come online. */
MUST_CHECK struct error *wait_probes_add_cpu(struct wait_probes *probes, uint32_t cpu);
void wait_probes_start(struct wait_probes *probes, uint64_t time);
/* See wait_sampling.h. It starts low, so that nothing is missed while user space is busy. */
void wait_probes_set_price(struct wait_probes *probes, uint64_t price);
/* Runs the task iterator, for ITERATE_LONG, ITERATE_TOTALS or ITERATE_WAITS. */
void wait_probes_iterate(struct wait_probes *probes, enum iterator_mode mode,
			 wait_record_visitor visit, void *context);
/* Nothing after `time` counts. */
void wait_probes_halt(struct wait_probes *probes, uint64_t time);
/*
 * Visits every wait that was under way at the halt and still is, and every thread's totals. A
 * visited wait that ends before the call returns comes through the ring as well.
 */
void wait_probes_finish(struct wait_probes *probes, wait_record_visitor visit, void *context);
