/* What the names of LTTng's and Sonde's events mean to the model. */
#pragma once

#include "formats/ctf/metadata.h"
#include "model/trace.h"

struct ctf_meaning {
	enum trace_role role;
	enum slice_kind slice_kind;
	location_id location; /* 0 if the event's first field gives it, or nothing does */
};

struct ctf_meaning ctf_meaning_of(const struct ctf_metadata *metadata,
				  const struct ctf_event_class *class, struct profile *profile);
/* The letter for a sched_switch's prev_state. */
char ctf_state_letter(uint64_t state);
