/* The BPF programs that copy stacks, and the rings that all of them write to. */
#pragma once

#include "capture/sample_rings.h"
#include "unwind/runtime.h"

struct sampler;
struct bpf_object;

enum sampler_program {
	PROGRAM_TICK,	/* for a clock */
	PROGRAM_SAMPLE, /* for any other event */
	PROGRAM_FILTER, /* takes no stacks, and lets perf take those of the wanted tasks */
};

/* The error's message is a reason that can follow "because", with the fix. */
MUST_CHECK struct error *sampler_create(struct ring_layout layout, struct sampler **sampler);
void sampler_destroy(struct sampler *sampler);

/* Loads an instance with `settings`, whose rings and namespace it fills in. The sampler owns it. */
MUST_CHECK struct error *sampler_add_program(struct sampler *sampler, enum sampler_program kind,
					     struct sampler_settings settings, int *program);

/* Loads any opened object that includes rings.h. The sampler takes it over, even on failure. */
MUST_CHECK struct error *sampler_load(struct sampler *sampler, struct bpf_object *object,
				      struct sampler_settings settings);

struct sample_rings *sampler_rings(struct sampler *sampler);

/* Copies more of this thread's stack from now on. Returns false if it is at the limit. */
bool sampler_extend_reach(struct sampler *sampler, uint32_t kernel_tid);
/* The runtimes' way to their own maps. `sampler` may be NULL. */
struct runtime_maps sampler_runtime_maps(const struct sampler *sampler);

struct sampler_losses {
	/* These found a ring full. */
	uint64_t samples;
	uint64_t waits;
	/* Nanoseconds of skipped ticks that no weight makes up for. It may be negative. */
	int64_t passed_over;
};

/* `sampler` may be NULL. */
struct sampler_losses sampler_losses(const struct sampler *sampler);
