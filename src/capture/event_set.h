/*
 * The perf events that are open on a target, and the ring buffers, one for each CPU, that they
 * share.
 *
 * An event is bound either to a CPU (cpu_events.c) or to a task and a CPU (task_events.c). A task's
 * own clock starts a full period from its first sample, so it misses every brief task. Wherever BPF
 * can drop the ticks of other tasks, the clock events are per-CPU instead.
 */
#pragma once

#include "base/map.h"
#include "capture/bpf/targets_abi.h"
#include "capture/sampling.h"
#include "capture/target/target.h"
#include "linux/cpu_hotplug.h"

typedef VECTOR(int) fd_vector;

/*
 * Open events by their job. As in perf, a tracking event is a dummy event that only writes
 * side-band records.
 */
struct event_fds {
	fd_vector samplers;
	fd_vector trackers; /* for PERF_RECORD_MMAP2, COMM, FORK and EXIT */
	fd_vector switch_events;
};

/* A CPU that is present, though perhaps offline. */
struct cpu_slot {
	uint32_t cpu;
	struct perf_ring ring;
	uint64_t generation; /* in which its own events were opened */
	struct event_fds own;
	bool is_sampled;
};

/* From PERF_FORMAT_LOST. They include losses that no record has reported yet. */
struct event_losses {
	uint64_t samples; /* all 0 before Linux 6.0 */
	uint64_t records;
	uint64_t switches;
};

struct event_set {
	const struct target *target;
	VECTOR(struct sampled_event) events;
	VECTOR(struct cpu_slot) cpus;
	cpu_generations generations;
	size_t ring_size;
	size_t wake_at;
	struct perf_event_attr tracker;
	struct event_fds of_tasks;
	struct event_losses losses; /* of the events that have been closed */
	struct map by_id;	    /* the kernel's id of an open event to its sampled_event */
	int cgroup;		    /* the open directory of the target's cgroup, or -1 */
	/* That cgroup's id, if perf cannot filter by it and BPF has to. */
	uint64_t unfiltered_cgroup;
	/* NULL unless BPF marks the target's tasks. */
	const volatile struct target_state *marked;
	bool tracks_by_cpu;
	char *tracked_name; /* the cgroup that those trackers keep to; NULL for the whole machine */
	int tracked_cgroup;
	id_vector processes;  /* those that ran when the events were opened */
	size_t refused_count; /* of descendants that this user may not profile */
	bool may_miss_threads;
	bool lacks_new_threads; /* in events of tasks, under --no-inherit */
	bool only_tracks;
	bool reports_switches; /* for waits */
	bool times_switches;   /* for CPU time alone, where descriptors allow */
	bool starts_at_exec;
	bool is_started;
	int child; /* the launched command, if that is the target; else 0 */
};

/*
 * Probes which events can be opened, and opens none yet. Call event_set_deinit() even after a
 * failure.
 */
MUST_CHECK struct error *event_set_init(struct event_set *set, const struct target *target,
					int child, const struct sampling_request *request);
void event_set_deinit(struct event_set *set);

/* Maps rings of `size`, or smaller if locked memory is short. */
MUST_CHECK struct error *event_set_map_rings(struct event_set *set, size_t size,
					     bool wakes_at_once);
/* Opens the events. Running targets are tracked from now on, but not yet sampled. */
MUST_CHECK struct error *event_set_open(struct event_set *set);
MUST_CHECK struct error *event_set_start(struct event_set *set);
void event_set_enable_switch_events(const struct event_set *set, bool is_enabled);
/* With those of the events that are still open, each of which it reads. */
uint64_t event_set_lost_switches(const struct event_set *set);
/* Closes all events, which completes `losses`. The rings keep what they hold. */
void event_set_stop(struct event_set *set);

/*
 * Follows CPUs that come and go, and those that the target may use. Appends the CPUs that came
 * online.
 */
MUST_CHECK struct error *event_set_follow_cpus(struct event_set *set, id_vector *arrived);
/* Makes sure that a process of the target is tracked. Returns whether it may not have been. */
bool event_set_track(struct event_set *set, int32_t pid, bool was_inherited);
/* Whether some event ends for good when its task runs a setuid program. */
bool event_set_samples_by_task(const struct event_set *set);

/* For cpu_events.c and task_events.c. */

/* Opens an event that writes to the slot's ring. Returns 0 or an errno. */
int event_set_add(const struct cpu_slot *slot, struct perf_event_attr attributes,
		  struct perf_scope scope, fd_vector *fds);
/*
 * The same for a sampling event; `attributes` are the event's, adapted. A CPU that lacks it is
 * skipped.
 */
int event_set_add_sampler(struct event_set *set, const struct cpu_slot *slot,
			  struct sampled_event *event, struct perf_event_attr attributes,
			  struct perf_scope scope, fd_vector *fds);
/* `fds` is one of the lists in `owner`. */
void event_set_close(struct event_set *set, struct event_fds *owner, fd_vector *fds);
