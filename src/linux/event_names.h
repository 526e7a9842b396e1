/*
 * perf events by their names: cpu-clock, cycles:u, LLC-load-misses, r01c2, msr/tsc/,
 * sched:sched_switch.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"

/* A hybrid CPU has a PMU for each kind of core. This is an event as one of those takes it. */
struct event_variant {
	const char *pmu; /* such as "cpu_atom" */
	const char *cpus_file;
	uint32_t type;
	uint64_t config[3];
};

struct event_choice {
	const char *name; /* as it was given */
	uint32_t type;	  /* PERF_TYPE_* */
	uint64_t config[3];
	bool user_only;
	bool kernel_only;
	bool host_only;
	bool guest_only;
	uint8_t precision;
	bool follows_leader; /* it is in a group, and not the first */
	bool starts_list;    /* it is the first of an -e */
	const char *filter;  /* of a tracepoint, in the kernel's own language; or NULL */
	/* From a PMU's description: */
	double scale;	  /* 0 for none */
	const char *unit; /* may be NULL */
	/* Lists the only CPUs to open it on, which hotplug changes. May be NULL. */
	const char *cpus_file;
	const char *core_pmu; /* on a hybrid CPU, the kind of core that it keeps to; or NULL */
	/* On a hybrid CPU, if it names no PMU: one for each kind of core that has it. */
	const struct event_variant *variants;
	size_t variant_count;
};

typedef VECTOR(struct event_choice) event_choices;

/* Appends the events of a list as -e takes it, with {groups} and wildcards. Text goes in `arena`.
 */
MUST_CHECK struct error *event_list_parse(const char *list, struct arena *arena,
					  event_choices *choices);

/*
 * For counting on a hybrid CPU: replaces each event by its variants, named as in cpu_core/cycles/,
 * and each group by one for each PMU, since the kernel refuses a group that spans two.
 */
void event_list_split_by_pmu(struct arena *arena, event_choices *choices);

/*
 * The event to open on one CPU, under the same name. False if that CPU does not have it. The kernel
 * may still answer ENOENT, for a generic event that this kind of core lacks.
 */
bool event_choice_for_cpu(const struct event_choice *choice, uint32_t cpu,
			  struct event_choice *on_cpu);
/* The event as one of its variants, under the same name. */
struct event_choice event_choice_variant(const struct event_choice *choice, size_t index);

/* Whether its period is nanoseconds of CPU time. */
bool event_is_clock(const struct event_choice *choice);
bool event_is_page_fault(const struct event_choice *choice);
/* Whether it comes from the CPU's counters, and so fires in an NMI. */
bool event_is_hardware(const struct event_choice *choice);

/* Sets the type and config of a software, hardware, cache or raw event. */
bool event_table_find(const char *name, struct event_choice *choice);
/* For want of its attributes: whether it is GROUP:NAME, and not a name with modifiers. */
bool event_name_is_tracepoint(const char *name, size_t length);
/* The usual name of an event, or its numbers. The caller frees it. */
char *event_name_of(uint32_t type, uint64_t config);
/* Appends every software, hardware and cache event that has a name; an alias follows its event. */
void event_list_builtin(struct arena *arena, event_choices *choices);
