/* A compiled script in the kernel. All of it hangs on descriptors, so it goes when Sonde does. */
#pragma once

#include "dtrace/providers/provider.h"
#include "linux/bpf_ring.h"

struct d_machine {
	const struct d_script *script;
	VECTOR(int) maps;     /* as the script's; -1 if it is not used */
	VECTOR(int) programs; /* likewise */
	struct bpf_ring ring;
	struct d_shared *shared;
	struct d_links links;
};

#define D_MACHINE_CLOSED ((struct d_machine){ .ring = BPF_RING_CLOSED })

/* Makes the maps and loads the programs. Call d_machine_deinit() even after a failure. */
MUST_CHECK struct error *d_machine_init(struct d_machine *machine, const struct d_script *script);
void d_machine_deinit(struct d_machine *machine);

/* No clause runs yet. `launched` is the target if Sonde has started it, or else 0. */
MUST_CHECK struct error *d_machine_attach(struct d_machine *machine, int32_t launched);
/* Attaches the probes in libraries that have been loaded since. */
MUST_CHECK struct error *d_machine_extend(struct d_machine *machine, struct d_script *script);
MUST_CHECK struct error *d_machine_fire(struct d_machine *machine, uint32_t probe_id);
/* Lets the probes fire, unless BEGIN has called exit(). */
void d_machine_start(struct d_machine *machine);
/* Returns when no clause is running, and none can. */
void d_machine_stop(struct d_machine *machine);
void d_machine_set_wall_clock(struct d_machine *machine);

/* As exit() does. */
static inline void d_machine_halt(struct d_machine *machine)
{
	__atomic_store_n(&machine->shared->state, D_STOPPED, __ATOMIC_RELEASE);
}

static inline bool d_machine_has_stopped(const struct d_machine *machine)
{
	return __atomic_load_n(&machine->shared->state, __ATOMIC_ACQUIRE) == D_STOPPED;
}

/* Firings that the kernel skipped because their program was running on that CPU. */
uint64_t d_machine_count_missed(const struct d_machine *machine);
/* Takes over an error whose message can follow "because". */
MUST_CHECK struct error *d_cannot_trace(struct error *reason);
