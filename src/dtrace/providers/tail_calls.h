/* The breakpoints that let a function's return probe fire when its tail call returns. */
#pragma once

#include "base/hash.h"
#include "dtrace/providers/process.h"

/* What is known of the calls of a probed function. */
struct d_callers {
	bool has_watched;
	bool has_others; /* a call cannot be watched, or the function's address is taken */
};

struct d_tail_calls {
	struct d_script *script;
	struct d_probe *helpers; /* a hidden probe that gets the new points; it has no clauses */
	size_t probes_done;
	size_t binaries_done;
	bool is_out_of_slots;
	/* All by d_place_key(): */
	struct map departures;
	struct map callees;
	struct map wanted; /* the d_callers of each function, GOT slot and PLT entry */
	struct map hits;   /* the references to those that have been looked at */
	struct map watched;
	uint64_t search_number;
};

static inline uint64_t d_place_key(const struct d_binary *binary, uint64_t address)
{
	return hash_mix(hash_mix(0, (uintptr_t)binary), address);
}

/*
 * Serves the probes and binaries that are new since the last call, before their entries are
 * written. Gives the probe that it has placed in the program for that, or NULL.
 */
struct d_probe *d_follow_tail_calls(struct d_script *script, struct d_program *program);
void d_add_helper(struct d_tail_calls *calls, struct d_binary *binary, uint64_t address,
		  enum d_role role, struct d_tail_call_step step);

/* callees.c */
struct d_reach {
	bool has_unknown; /* some chain of tail calls leads to code that cannot be followed */
	bool has_ifunc;
};

struct d_reach d_explore_callees(struct d_tail_calls *calls, struct d_binary *binary,
				 const struct d_exit *exit);
/* Probes the exits of all that the tail call may lead to. False if its own target is unknown. */
bool d_follow_callees(struct d_tail_calls *calls, struct d_binary *binary,
		      const struct d_exit *exit);

/* callers.c */
const struct d_callers *d_want_callers(struct d_tail_calls *calls, struct d_binary *binary,
				       uint64_t function);
/* Probes the calls, in the new binaries, of all that is wanted. */
void d_watch_callers(struct d_tail_calls *calls);
