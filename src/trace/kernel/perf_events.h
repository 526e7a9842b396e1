/* Opens a perf event on each CPU for every tracepoint that a kernel channel's rules enable. */
#pragma once

#include "base/map.h"
#include "linux/cpu_hotplug.h"
#include "linux/perf_events.h"
#include "trace/config.h"
#include "trace/kernel/events.h"
#include "trace/kernel/system_calls.h"

/* One event class of the trace: a tracepoint, or a system call's entry or exit. */
struct kernel_class {
	struct kernel_event event; /* it has no name until it is first wanted */
	bool takes_all;
	VECTOR(struct buffer) filters; /* else it takes the events that pass any of these */
	uint16_t id;
	bool has_id;
};

/* One tracepoint, with its perf events. */
struct kernel_tracepoint {
	const char *full_name; /* GROUP:NAME */
	const char *name;      /* as LTTng has it */
	VECTOR(int) fds;       /* one for each ring (-1 if its CPU is offline), or none */
	char *kernel_filter;
	struct kernel_class *classes; /* by the call's slot, if it is one of raw_syscalls */
	size_t class_count;
	uint64_t type; /* the tracepoint's id, known once it has been opened */
	bool is_enabled;
	bool is_for_returns;
};

struct kernel_ring {
	struct perf_ring ring;
	uint32_t cpu;
	uint64_t generation;  /* of the CPU when its events were opened */
	int tracker;	      /* a dummy event, for the COMM, FORK and EXIT records */
	uint64_t closed_lost; /* by events that have been closed */
};

struct kernel_perf_events {
	VECTOR(struct kernel_ring *) rings; /* it only grows */
	size_t ring_size;
	uint64_t next_cpu_check;
	VECTOR(struct kernel_tracepoint) tracepoints;
	struct map by_type;
	struct kernel_calls calls;
	int32_t command; /* the only process that is traced; 0 for the whole machine */
	bool counts_lost;
	struct arena arena;
};

/* Call kernel_perf_events_deinit() even after a failure. */
MUST_CHECK struct error *kernel_perf_events_init(struct kernel_perf_events *events,
						 size_t ring_size, int32_t command);
void kernel_perf_events_deinit(struct kernel_perf_events *events);

/* Opens, enables and disables the perf events as the channel's rules say. */
MUST_CHECK struct error *kernel_perf_events_apply(struct kernel_perf_events *events,
						  const struct session_config *config,
						  uint32_t channel);
/* Opens the events of CPUs that have come online. That may add rings. */
void kernel_perf_events_follow_cpus(struct kernel_perf_events *events);
/* NULL if that record is not wanted. `rest` is what follows it in its sample. */
struct kernel_class *kernel_perf_events_class_of(struct kernel_perf_events *events, int32_t tid,
						 struct span record, struct cursor rest);
/* The kernel's own count for a ring, which no record may have reported yet; 0 before Linux 6.0. */
uint64_t kernel_perf_events_count_lost(const struct kernel_perf_events *events, size_t ring);
