/*
 * Loads and controls capture/bpf/targets.bpf.c, which marks the target's tasks and reads their CPU
 * time.
 */
#pragma once

#include "capture/bpf/targets_abi.h"
#include "capture/sampler.h"

struct target_probes;

/*
 * Attaches the programs, with room for `id_count` wanted ids. They write to the sampler's rings.
 * The error's message can follow "because".
 */
MUST_CHECK struct error *target_probes_create(struct sampler *sampler,
					      struct target_settings settings, size_t id_count,
					      struct target_probes **probes);
/* Destroy it before its sampler. */
void target_probes_destroy(struct target_probes *probes);

/* The next iteration marks these. */
void target_probes_want(struct target_probes *probes, enum wanted_kind kind, const id_vector *ids);
void target_probes_want_user(struct target_probes *probes, uint32_t uid);
/* Forgets the wanted ids, as they may be reused. */
void target_probes_finish_marking(struct target_probes *probes);

typedef void (*target_visitor)(void *context, const struct target_record *record);

/*
 * Runs the task iterator. Visits each task that has used or awaited a CPU since the last iteration,
 * and each new process. Returns whether every wanted task now has its mark.
 */
bool target_probes_iterate(struct target_probes *probes, target_visitor visit, void *context);
/* The state is shared with BPF, so it changes while it is read. */
volatile struct target_state *target_probes_state(struct target_probes *probes);
