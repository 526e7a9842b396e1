/*
 * The table of operations that a D provider fills in.
 *
 * Probes that the kernel reports in one place share a hook, and a hook gets one program. The
 * program learns which probe fired, finds that probe's entry in a table, lets the provider fetch
 * the arguments, and runs the clauses that the entry names.
 */
#pragma once

#include "arch/system_calls.h"
#include "dtrace/script.h"
#include "dtrace/spelling.h"
#include "linux/breakpoints.h"
#include "linux/cpu_hotplug.h"
#include "linux/kprobe_event.h"
#include "linux/tracepoint_format.h"

enum {
	D_BEGIN_ID = 1,
	D_END_ID,
	D_ERROR_ID,
	D_FIRST_SYSCALL_ID,
	D_FIRST_STABLE_ID = 1050,
	D_FIRST_TIMER_ID = 1100,
	D_FIRST_TRACEPOINT_ID = 2000,
	D_FIRST_FUNCTION_ID = 10000,
	D_FIRST_PROCESS_ID = 500000,
};

struct d_emitter;

/* The matching of one probe description: its patterns, and where the matches go. */
struct d_search {
	const char *patterns[D_PROBE_FIELD_COUNT];
	struct d_script *script;
	struct d_clause *clause;
	struct d_guess *guesses; /* NULL, or one for each field, to find near misses */
	size_t first_binary;	 /* those before it have been searched */
	size_t match_count;
	/* If nothing matches: the cause with its fix, or else a hint. */
	const char *obstacle;
	const char *advice;
};

/* What args[N] is: argN in another type, unless one of the others is given. */
struct d_argument {
	struct d_type *type; /* NULL if there is none */
	const char *inline_name;
	const struct tracepoint_field *field;
};

/* The perf event of a profile or tick probe, for one CPU or for the launched command. */
struct d_timer {
	const struct d_program *program;
	int program_fd;
	int cpu;	     /* ANY_CPU for the command's */
	uint64_t generation; /* of that CPU when the event was opened */
	int fd;		     /* -1 while the CPU is offline */
};

/* The kernel's objects that keep programs attached. Closing them detaches. */
struct d_links {
	const struct d_script *script;
	VECTOR(int) fds;
	VECTOR(int) return_links; /* those of `fds` that are kprobe_multi links for returns */
	VECTOR(struct kprobe_event *) kprobe_events;
	uint64_t missed_returns;       /* known once they are detached */
	int function_slots;	       /* D_MAP_FUNCTION_SLOTS */
	VECTOR(struct d_timer) timers; /* they are enabled once BEGIN has run */
	uint64_t next_cpu_check;
	int32_t launched; /* the target, if Sonde has started it and still holds it; else 0 */
	int tick_cpu;	  /* -1 if nothing ticks */
	uint64_t started_at;
	bool is_quiet;
	/* What the kernel would not attach: */
	size_t refused_count;
	const char *refused_name;
	int refusal;
};

struct d_provider {
	const char *name;
	uint32_t slot_count; /* if its probes come with their slots; else 0 */
	/* The tracing machinery's frames on top of a tracepoint's stack; -1 if there is no stack.
	 */
	int hidden_frames;
	/* Calls d_offer() with each probe that may match. */
	void (*offer)(struct d_search *search);
	/* All the rest may be NULL. */
	struct d_argument (*argument)(struct d_script *script, const struct d_probe *probe,
				      unsigned index);
	/* Once all clauses are checked. */
	void (*choose_hooks)(struct d_script *script);
	/* Says what kind of program it is, unless it is one for a raw tracepoint. */
	void (*plan)(struct d_script *script, struct d_program *program);
	/* Leaves the slot of the probe that fired in R0. */
	void (*emit_slot)(struct d_emitter *emitter, const struct d_program *program);
	/* Leaves the program if the firing does not count. There is no scratch area yet. */
	void (*emit_filter)(struct d_emitter *emitter, const struct d_program *program);
	/* Sets the arguments that are used. */
	void (*emit_arguments)(struct d_emitter *emitter, const struct d_program *program);
	/* The program's probes from `attached_count` on. */
	struct error *(*attach)(const struct d_program *program, int fd, struct d_links *links);
	/* "FILE:LINE" of the probe's function, or NULL. */
	const char *(*source)(struct d_script *script, const struct d_probe *probe);
};

extern const struct d_provider d_dtrace_provider;
extern const struct d_provider d_fbt_provider;
extern const struct d_provider d_process_provider;
extern const struct d_provider d_profile_provider;
extern const struct d_provider d_sdt_provider;
extern const struct d_provider d_stable_provider;
extern const struct d_provider d_syscall_provider;
/* These have no probes. One keeps vtimestamp from running while a thread is off its CPU. */
extern const struct d_provider d_switch_provider;
/* The other stops a launched command when it loads a library, until the library has its probes. */
extern const struct d_provider d_dynamic_linker_provider;

static inline enum bpf_prog_type d_program_type(const struct d_program *program)
{
	static const enum bpf_prog_type types[D_CONTEXT_COUNT] = {
		BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_PROG_TYPE_PERF_EVENT, BPF_PROG_TYPE_TRACEPOINT,
		BPF_PROG_TYPE_KPROBE,	      BPF_PROG_TYPE_KPROBE,	BPF_PROG_TYPE_KPROBE,
		BPF_PROG_TYPE_TRACING,
	};

	return types[program->context];
}

/* The expected attach type of any program but an fentry or fexit one. */
static inline enum bpf_attach_type d_attach_type(enum d_context context)
{
	return context == D_IN_KPROBE_LINK   ? BPF_TRACE_KPROBE_MULTI
	       : context == D_IN_UPROBE_LINK ? ATTACH_UPROBE_MULTI
					     : 0;
}

/* For BEGIN and END. */
static inline bool d_runs_probe(const struct d_program *program, uint32_t id)
{
	return program->provider == &d_dtrace_provider && program->hook == id;
}

/* probes.c */
bool d_field_matches(const struct d_search *search, enum d_probe_field field, const char *name);
bool d_search_wants(const struct d_search *search, const struct d_probe *probe);
/* Gives the clause the probe, whose names are copied. One with no id gets one by its names. */
struct d_probe *d_accept_probe(struct d_search *search, struct d_probe probe);
/* The same if it matches; else NULL. */
struct d_probe *d_offer(struct d_search *search, struct d_probe probe);
/* Tells the user of a function whose probes are missing or inexact. `reason` is a literal. */
void d_warn(struct d_script *script, const char *function, const char *reason);
/* As "syscall:vmlinux:read:entry". */
const char *d_probe_title(struct d_script *script, const struct d_probe *probe);

/* attach.c */
/* Appends the fix to a system error: the usual one, unless descriptors or memory ran out. */
MUST_CHECK struct error *d_advise(struct error *error, const char *usual_fix);
/* Attaches to a raw tracepoint; or with no name, an fentry or fexit program. */
MUST_CHECK struct error *d_attach_tracepoint(const char *name, int fd, struct d_links *links);
/* The probes that the kernel refuses are counted in `links`. */
void d_attach_breakpoints(const struct breakpoint_request *request, const struct breakpoint *points,
			  size_t count, struct d_links *links);
/* Takes the cause from errno. */
void d_count_refusal(struct d_links *links, const struct breakpoint *points, size_t count);
void d_detach(struct d_links *links);
void d_show_progress(struct d_links *links, const char *doing, size_t done, size_t total);

/* kprobe_slots.c; each point needs its name and its address. */
MUST_CHECK struct error *d_attach_kprobe_event(const struct breakpoint_request *request,
					       const struct breakpoint *points, size_t count,
					       struct d_links *links);
/* Leaves in R0 the cookie of the point that fired. */
void d_emit_kprobe_event_cookie(struct d_emitter *emitter, bool is_return);

/* profile.c; restarts the timers of CPUs that have come online, and moves ticks off those gone. */
void d_follow_cpus(struct d_links *links);

/* syscall.c; for a 32-bit call, which has another number, and for one of Sonde's own. */
void d_leave_unless_native_call(struct d_emitter *emitter);
