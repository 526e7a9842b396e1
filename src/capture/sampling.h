/*
 * The user's sampling options, and the perf_event_attr of each sampling, tracking and
 * context-switch event that follows from them.
 */
#pragma once

#include "base/vector.h"
#include "linux/event_names.h"
#include "linux/perf_events.h"

#define DEFAULT_FREQUENCY 999
#define HIGHEST_FREQUENCY UINT64_MAX
/* The largest sample_stack_user, since a record's size has 16 bits. */
#define PERF_STACK_COPY_LIMIT 65528

/*
 * A caller, such as D, that takes its own samples and needs only the tasks and their mappings
 * tracked.
 */
struct tracking_client {
	struct sampler *sampler; /* with its own programs, which the capture takes over; or NULL */
	/* Called before a side-band record of that time is applied to the tasks. */
	void (*catch_up)(void *context, uint64_t time);
	void *context;
};

/* What the user asked for. All zeroes asks for the defaults. */
struct sampling_request {
	event_choices events;
	uint64_t frequency;
	uint64_t period;
	uint64_t stack_limit;
	uint64_t delay; /* from the start until sampling begins */
	bool follows_frame_pointers;
	bool needs_interpreter_lock;
	bool takes_payloads;  /* tracepoints' records, and the addresses of page faults */
	bool takes_addresses; /* of every event that has one */
	bool records_waits;
	bool takes_waker_stacks;
	const struct tracking_client
		*tracking_client; /* if not NULL, Sonde takes no samples of its own */
	bool is_snapshot;	  /* so samples are not reconciled with CPU time */
	bool is_endless;	  /* so generated code is kept by function, not by address */
};

struct sampled_event {
	struct event_choice choice;
	struct perf_event_attr attributes;
	uint64_t stack_limit;
	int program;	     /* in BPF, or -1 */
	bool has_own_stacks; /* that program takes them, and perf writes no samples */
	bool is_per_cpu;
	bool lacks_records; /* it is a tracepoint whose fields this user may not have */
};

/*
 * Works out the rate, and tries the event on `scope` and the first of `cpus` that has it. It sets
 * exclude_kernel if it has to.
 */
MUST_CHECK struct error *sampled_event_init(struct sampled_event *event,
					    const struct event_choice *wanted,
					    const struct sampling_request *request,
					    struct perf_scope scope, const id_vector *cpus);
/* Makes `attributes` name the event as this CPU knows it. False if the CPU does not have it. */
bool sampled_event_adapt(const struct sampled_event *event, uint32_t cpu,
			 struct perf_event_attr *attributes);
/* Of a clock, in nanoseconds; else 0. */
uint64_t sampled_event_clock_period(const struct sampled_event *event);
/*
 * Turns a per-task clock into a per-CPU cpu-clock. Its BPF program must drop the ticks of other
 * tasks, and of an idle CPU.
 */
void sampled_event_use_cpu_clocks(struct sampled_event *event);
/* Each event then takes its stacks in one of three ways. */
void sampled_event_use_program(struct sampled_event *event, int program, uint64_t stack_limit);
void sampled_event_use_stack_copy(struct sampled_event *event, uint64_t stack_limit);
void sampled_event_use_frame_pointers(struct sampled_event *event);

/* A disabled event that counts `choice`. */
struct perf_event_attr attributes_for(const struct event_choice *choice);
/* Whether this user can count it on their own process. */
bool event_is_countable(const struct event_choice *choice);
/* A dummy event for the side-band records: mappings, comms, forks and exits. */
struct perf_event_attr tracker_attributes(void);
/* A dummy event for PERF_RECORD_SWITCH. */
struct perf_event_attr switch_event_attributes(void);
/* Says why perf_open() failed, and what to do. */
MUST_CHECK struct error *explain_open_failure(int number, const struct event_choice *choice,
					      struct perf_scope scope);
