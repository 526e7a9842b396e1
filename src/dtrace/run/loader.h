/*
 * Loads a compiled script's BPF maps and programs, and attaches them. Only descriptors hold them,
 * so they go when Sonde exits.
 */
#pragma once

#include "dtrace/providers/provider.h"
#include "linux/bpf_ring.h"

struct d_loader {
	const struct d_script *script;
	VECTOR(int) maps;     /* indexed as the script's maps; -1 if unused */
	VECTOR(int) programs; /* indexed as the script's programs */
	struct bpf_ring ring;
	struct d_shared *shared;
	struct d_links links;
};

#define D_LOADER_CLOSED ((struct d_loader){ .ring = BPF_RING_CLOSED })

/* Makes the maps and loads the programs. Call d_loader_deinit() even after a failure. */
MUST_CHECK struct error *d_loader_init(struct d_loader *loader, const struct d_script *script);
void d_loader_deinit(struct d_loader *loader);

/*
 * Attaches the probes, but no clause runs yet. `launched` is the target's pid if Sonde started it,
 * or else 0.
 */
MUST_CHECK struct error *d_loader_attach(struct d_loader *loader, int32_t launched);
/* Attaches the probes in libraries that have been loaded since. */
MUST_CHECK struct error *d_loader_extend(struct d_loader *loader, struct d_script *script);
MUST_CHECK struct error *d_loader_fire(struct d_loader *loader, uint32_t probe_id);
/* Lets the probes fire, unless BEGIN has called exit(). */
void d_loader_start(struct d_loader *loader);
/* Returns when no clause is running, and none can. */
void d_loader_stop(struct d_loader *loader);
void d_loader_set_wall_clock(struct d_loader *loader);

/* Stops all clauses from running, as exit() does. */
static inline void d_loader_halt(struct d_loader *loader)
{
	__atomic_store_n(&loader->shared->state, D_STOPPED, __ATOMIC_RELEASE);
}

static inline bool d_loader_has_stopped(const struct d_loader *loader)
{
	return __atomic_load_n(&loader->shared->state, __ATOMIC_ACQUIRE) == D_STOPPED;
}

/* Firings that the kernel skipped because their program was running on that CPU. */
uint64_t d_loader_count_missed(const struct d_loader *loader);
/* Takes over an error whose message can follow "because". */
MUST_CHECK struct error *d_cannot_trace(struct error *reason);
