/*
 * A source of probes.
 *
 * Probes that the kernel reports in one place share a hook, and a hook gets one program. The
 * program asks its provider which probe fired, finds that probe's entry in a table, lets the
 * provider fetch the arguments, and runs the clauses that the entry names.
 */
#pragma once

#include "dtrace/script.h"

enum {
	D_BEGIN_ID = 1,
	D_END_ID,
	D_ERROR_ID,
	D_FIRST_SYSCALL_ID,
	D_FIRST_TIMER_ID = 1100,
};

struct d_emitter;

/* What a description asks for, and where matches go. */
struct d_search {
	const char *patterns[D_PROBE_FIELD_COUNT];
	struct d_script *script;
	struct d_clause *clause;
	struct d_guess *guesses; /* NULL, or one for each field, to find near misses */
	size_t match_count;
};

/* The kernel's objects that keep programs attached. Closing them detaches. */
struct d_links {
	VECTOR(int) fds;
	VECTOR(int) timers; /* perf events that are enabled once BEGIN has run */
	int32_t launched;   /* the target, if Sonde has started it and still holds it; else 0 */
	int tick_cpu;	    /* -1 if nothing ticks */
};

struct d_provider {
	const char *name;
	enum bpf_prog_type program_type;
	uint32_t slot_count;
	/* The tracing machinery's frames on top of a kernel stack; -1 if there is no stack. */
	int hidden_frames;
	/* Calls d_offer() with each probe that may match. */
	void (*offer)(struct d_search *search);
	/* All the rest may be NULL. It gives NULL if the probe has no such argument. */
	struct d_type *(*argument_type)(struct d_script *script, const struct d_probe *probe,
					unsigned index);
	/* Leaves the slot of the probe that fired in R0. */
	void (*emit_slot)(struct d_emitter *emitter, const struct d_program *program);
	/* Leaves the program if the firing does not count. Else sets the arguments that are used.
	 */
	void (*emit_arguments)(struct d_emitter *emitter, const struct d_program *program);
	struct error *(*attach)(const struct d_program *program, int fd, struct d_links *links);
};

extern const struct d_provider d_dtrace_provider;
extern const struct d_provider d_profile_provider;
extern const struct d_provider d_syscall_provider;

/* It has no probes. Its program keeps vtimestamp from running while a thread is off its CPU. */
extern const struct d_provider d_switch_provider;

static inline bool d_is_served_by(const struct d_probe *probe, const struct d_program *program)
{
	return probe->provider == program->provider && probe->hook == program->hook;
}

/* For BEGIN and END. */
static inline bool d_runs_probe(const struct d_program *program, uint32_t id)
{
	return program->provider == &d_dtrace_provider && program->hook == id;
}

static inline enum d_context d_context_of(const struct d_program *program)
{
	return program->provider->program_type == BPF_PROG_TYPE_PERF_EVENT ? D_IN_TIMER
									   : D_IN_TRACEPOINT;
}

/* The names are copied if the probe matches. */
void d_offer(struct d_search *search, struct d_probe probe);
/* As "syscall:vmlinux:read:entry". */
const char *d_probe_title(struct d_script *script, const struct d_probe *probe);
MUST_CHECK struct error *d_attach_tracepoint(const char *name, int fd, struct d_links *links);
