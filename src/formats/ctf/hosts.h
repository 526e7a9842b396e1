/*
 * Groups the CTF traces that are read together by host, and tells the pid namespace of each trace's
 * process and thread ids.
 */
#pragma once

#include "formats/ctf/reader.h"
#include "model/profile.h"

/* Where the tracer that wrote one trace ran. */
struct ctf_tracer {
	const struct ctf_trace *trace;
	host_id host;
	uint64_t pid_namespace; /* of its ids; 0 for the host's own */
	/*
	 * The namespace of the ids in sched_* fields, which are the host's even if the tracer is in
	 * a container.
	 */
	uint64_t scheduler_namespace;
	/* Of a trace that has one process's events alone, as LTTng's per-pid buffers give: */
	int32_t pid;	  /* or -1 */
	uint64_t process; /* the same in all the snapshots and chunks of that trace; or 0 */
	bool is_kernel;
	bool has_identities; /* in its event headers, which say more than a pid_ns context */
};

/* All zeroes is empty. */
struct ctf_hosts {
	const struct ctf_reader *reader;
	VECTOR(struct ctf_tracer) tracers;
	struct map by_trace;
};

/* If the traces are of several hosts, it adds those to the profile. */
void ctf_hosts_init(struct ctf_hosts *hosts, const struct ctf_reader *reader,
		    struct profile *profile);
void ctf_hosts_deinit(struct ctf_hosts *hosts);

static inline const struct ctf_tracer *ctf_tracer_of(const struct ctf_hosts *hosts,
						     const struct ctf_trace *trace)
{
	return map_get(&hosts->by_trace, (uintptr_t)trace);
}

/* Whether a process's trace has events that are still to be read. */
bool ctf_tracer_has_more_events(const struct ctf_hosts *hosts, const struct ctf_tracer *tracer);
/* Once all is read, moves each host's end from its last event to that of its last packet. */
void ctf_hosts_set_end_times(const struct ctf_hosts *hosts, int64_t clock_offset,
			     struct profile *profile);

/* Equal for two traces in which a pid and a pid namespace mean the same. */
uint64_t ctf_scope_of_pids(const struct ctf_metadata *metadata);
