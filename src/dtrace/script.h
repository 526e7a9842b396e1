/*
 * The compiler's state for one D script, from its sources to its BPF programs.
 *
 * The stages are syntax/ (directives, lexer, parser), probes.c (which matches the providers'
 * probes), check/ and generate/. Each adds to the script, and all that they make lives in its
 * arena. The first error ends them all: d_fail() jumps back to d_compile(), which returns it in the
 * usual way. So inside a stage nothing is owned by a local variable, and no result needs a check.
 */
#pragma once

#include <linux/bpf.h>
#include <setjmp.h>

#include "base/buffer.h"
#include "base/map.h"
#include "dtrace/library/abi.h"
#include "dtrace/options.h"
#include "dtrace/tree.h"
#include "model/strings.h"

struct d_source {
	const char *title; /* for messages, such as "script 'a.d'" */
	const char *path;  /* NULL if it was typed as an argument */
	const char *text;
	enum d_probe_field last_field; /* what a description with no colon names */
	size_t match_count;
	bool is_prelude;
};

/* An entry of the symbol table. Exactly one of the pointers is set. */
struct d_identifier {
	struct d_type *type;
	struct d_variable *variable;
	struct d_aggregation *aggregation;
	struct d_inline *definition;
	struct d_node *constant;
	bool is_built_in; /* so a script's own declaration may replace it */
};

/* Indices in `maps`. The hash maps of variables and aggregations start at D_MAP_TABLES. */
enum d_map_index {
	D_MAP_MEMORY,
	D_MAP_RING,
	D_MAP_THREAD_CLOCKS,
	D_MAP_EXITS,	      /* the processes whose end has been reported */
	D_MAP_FUNCTION_SLOTS, /* for kprobes that have no cookies */
	D_MAP_FRAMES,	      /* for tail calls */
	D_MAP_STACK_COPIERS,  /* one for each enum d_context */
	D_MAP_TABLES = D_MAP_STACK_COPIERS + D_CONTEXT_COUNT,
};

struct d_map {
	enum bpf_map_type type;
	uint32_t key_size;
	uint32_t value_size;
	uint32_t capacity; /* 0 if the map is not used */
};

struct d_function {
	const char *name;
	uint32_t start;
	bool is_global; /* so the verifier checks it on its own, and once */
};

typedef VECTOR(struct bpf_insn) d_code;

/*
 * The BPF program that has all the clauses of one hook. Its code refers to maps by their indices.
 */
struct d_program {
	const struct d_provider *provider;
	uint64_t hook;
	d_probes probes;
	d_clauses clauses;
	size_t attached_count; /* how many of its probes are attached */
	/* Its kind: */
	enum d_context context;
	enum bpf_attach_type attach_type; /* these two are for fentry and fexit */
	uint32_t function_id;
	int hidden_frames;
	bool has_cookies;    /* its attach cookies are slots of its probe table */
	bool runs_in_caller; /* so the probe's own function is not on the kernel's stack */
	bool has_operands;
	bool follows_tail_calls; /* so one uprobe hit may fire any number of probes */
	bool may_sleep;
	bool may_be_preempted;
	bool may_be_refused; /* by the kernel, and the rest of the script runs all the same */
	bool may_grow;
	bool attaches_early;
	bool detects_interrupts;
	bool takes_user_stack;
	bool reads_process;
	/* Its probe table: */
	int32_t table;
	uint32_t slot_count;
	uint32_t slots_used;
	d_code code;
	VECTOR(struct d_function) functions;
};

/* A point in a script at which a fault can occur. */
struct d_fault_site {
	const char *at;
	enum d_fault fault;
	bool is_null_string;
	bool is_result;
	bool reads_process;
	uint32_t clause;
	uint32_t action; /* counted from 1; 0 in the predicate */
};

struct d_warning {
	const char *function;
	const char *reason;
	bool has_others;
};

/* A destructor for something that a stage keeps outside the arena. */
struct d_release {
	void (*release)(void *object);
	void *object;
};

struct d_basic_types {
	struct d_type *nothing, *boolean, *string;
	struct d_type *integers[2][4]; /* unsigned and signed, from 1 to 8 bytes */
	struct d_type *floats[3];
};

struct d_script {
	/* Inputs: */
	struct d_options options;
	VECTOR(struct d_source *) sources;
	text_vector arguments; /* from $0 on */
	text_vector settings;  /* of the command line, which override pragmas */
	int32_t target;
	const char *launched_program; /* while the target is a command that has not started */
	bool lists_probes;	      /* so clauses are matched, and no more */
	bool lists_arguments;

	/* Outputs: */
	VECTOR(struct d_clause *) clauses;
	VECTOR(struct d_variable *) variables;
	VECTOR(struct d_aggregation *) aggregations;
	d_probes probes; /* that any clause has matched */
	VECTOR(struct d_program *) programs;
	VECTOR(struct d_map) maps;
	VECTOR(struct d_fault_site) fault_sites;
	struct buffer memory; /* the initial contents; the rest is zeroes */
	struct map probes_by_id;
	struct strings literals;
	struct buffer listing;
	size_t left_out_count; /* of probe points that could hang */
	VECTOR(struct d_warning) warnings;
	bool cannot_detect_interrupts;
	/* The layout of a probe table's entry: */
	uint32_t name_rooms[D_PROBE_FIELD_COUNT];
	uint32_t name_offsets[D_PROBE_FIELD_COUNT];
	uint32_t entry_size;
	uint32_t largest_record;
	/* What its clauses use: */
	unsigned used_names;	 /* a bit for each enum d_probe_field */
	unsigned used_arguments; /* a bit for each of arg0 to arg9 */
	bool closes_generations; /* by printa() or the like, in a clause that may run often */
	bool uses_errno;
	bool uses_copyin;
	bool uses_strtok;
	bool uses_thread_clocks;

	/* What providers have found: */
	struct d_kernel_functions *kernel_functions;
	struct d_binary *vmlinux;
	struct d_binary *dynamic_linker; /* of the launched command */
	VECTOR(struct d_binary *) binaries;
	id_vector watched_pids; /* whose later libraries may have probes */
	struct d_tail_calls *tail_calls;
	struct strings probe_titles;
	VECTOR(struct d_release) releases;
	bool awaits_returns; /* return probes may match in those libraries */
	bool has_listed_launch;
	bool is_running;

	/* The stages' working state: */
	struct arena arena;
	struct d_source prelude;
	struct strings names;
	VECTOR(struct d_identifier *) identifiers; /* by the id of the name */
	VECTOR(struct d_inline *) inlines;	   /* the script's own, not the prelude's */
	VECTOR(uint8_t) is_argument_used;
	struct d_basic_types types;
	struct d_kernel *kernel;
	jmp_buf escape;
	struct error *error;
};

void d_script_init(struct d_script *script);
void d_script_deinit(struct d_script *script);

/* An error in a source is printed with its line, and comes back marked as shown. */
MUST_CHECK struct error *d_compile(struct d_script *script);

/* The message is the cause and, after "; ", the fix. `at` points into a source, or is NULL. */
_Noreturn void d_fail(struct d_script *script, const char *at, const char *format, ...)
	PRINTF_LIKE(3);
/* Does nothing if there is no error. */
void d_fail_with(struct d_script *script, const char *at, struct error *error);
/* Appends "FILE:LINE", or "line N" for a source that is no file. */
void d_describe_position(const struct d_script *script, const char *at, struct buffer *text);

/* Zeroed memory in the script's arena. */
void *d_allocate(struct d_script *script, size_t size);
#define D_NEW(script, type, ...)                                                                   \
	((type *)memcpy(d_allocate(script, sizeof(type)), &(type){ __VA_ARGS__ }, sizeof(type)))
const char *d_format_text(struct d_script *script, const char *format, ...) PRINTF_LIKE(2);

void *d_grow(struct d_script *script, void *items, size_t *capacity, size_t item_size);
/* As vector_push(), for a vector in the script's arena. */
#define d_push(script, vector, ...)                                                                \
	do {                                                                                       \
		__typeof__(*(vector)->items) pushed_ = __VA_ARGS__;                                \
		if ((vector)->count == (vector)->capacity)                                         \
			(vector)->items = d_grow(script, (vector)->items, &(vector)->capacity,     \
						 vector_item_size(vector));                        \
		(vector)->items[(vector)->count++] = pushed_;                                      \
	} while (0)

/* NULL if the name is not defined. Tags are named as "struct stat". */
struct d_identifier *d_look_up(struct d_script *script, const char *name);
struct d_identifier *d_define(struct d_script *script, const char *name,
			      struct d_identifier identifier);

/*
 * Whether the launched command is stopped at each library load, until the probes are attached. A
 * program can tell that it was stopped, so this is done only under -Z.
 */
static inline bool d_holds_for_libraries(const struct d_script *script)
{
	return script->dynamic_linker && script->watched_pids.count &&
	       script->options.allows_no_match;
}

static inline uint64_t d_round_up(uint64_t size, uint64_t unit)
{
	return (size + unit - 1) / unit * unit;
}

static inline uint32_t d_whole_words(uint64_t size)
{
	return (uint32_t)d_round_up(size, sizeof(uint64_t));
}
