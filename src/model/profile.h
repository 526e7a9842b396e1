/*
 * The model: what every source fills and every view reads.
 *
 * A profile holds the things that samples refer to, each interned under a small id: modules,
 * locations in them, stacks of locations, and threads. It does not hold the samples. Those flow
 * past into a sink, so memory grows with the distinct stacks and not with time.
 *
 * A location exists as soon as it is sampled, and is symbolized later. It may be resymbolized when
 * better debug data turns up. So views collect ids first and ask for names last.
 *
 * In each table id 0 stands for "unknown", and is always there. One thread owns a profile.
 * The enumerations' values are stored in recordings: add to them, never renumber.
 */
#pragma once

#include "base/error.h"
#include "model/labels.h"
#include "model/payload.h"
#include "model/trace/trace_class.h"

typedef uint32_t module_id;
typedef uint32_t location_id;
typedef uint32_t stack_id;
typedef uint32_t thread_id;
typedef uint32_t host_id;

enum module_kind {
	MODULE_UNKNOWN,
	MODULE_NATIVE,
	MODULE_KERNEL,
	MODULE_JIT,
	MODULE_SCRIPT, /* a source file that is interpreted */
	MODULE_KIND_COUNT,
};

/* What the addresses of a module's locations mean. */
enum addressing {
	ADDRESS_OPAQUE,		 /* only a function's start and the distance from it */
	ADDRESS_LINKED,		 /* as the ELF file was linked */
	ADDRESS_FILE_OFFSET,	 /* the file could not be read */
	ADDRESS_RUNTIME,	 /* in the process's memory */
	ADDRESS_KERNEL_TEXT,	 /* from the start of the kernel's code */
	ADDRESS_KERNEL_FLOATING, /* the same, plus an unknown multiple of the kernel's alignment */
	ADDRESSING_COUNT,
};

/* The best source of names found for a module, from worst to best. */
enum symbol_quality {
	SYMBOLS_NONE,
	SYMBOLS_DYNSYM,
	SYMBOLS_SYMTAB,
	SYMBOLS_DEBUG_INFO,
	SYMBOL_QUALITY_COUNT,
};

#define JIT_MODULE_PREFIX "[JIT] tid "

/* CRCs that tell apart builds with the same code and no build id; 0 if unknown or absent.
 */
struct name_checksums {
	uint32_t exports;
	uint32_t functions;
	uint32_t dwarf;
	uint32_t debug_link;
};

/* An executable, a shared library, a script, the kernel, or one process's generated code. */
struct module {
	string_id path;
	string_id build_id;  /* in hex */
	uint32_t kind;	     /* enum module_kind */
	uint32_t addressing; /* enum addressing */
	uint64_t instance;   /* tells apart modules that the fields above do not */
	struct name_checksums checksums;
	/* The key ends here. */
	uint16_t symbol_quality; /* enum symbol_quality */
	uint16_t is_interpreter; /* of scripts, so most of its functions are hidden */
	string_id problem;	 /* why its code or names could not be read */
	/* A constant that the runtime gives a script. Recordings omit it, so it may be NULL. */
	const char *language;
};

/* DW_AT_decl_* and the like, which tell a module's functions of one name apart. 0 is unknown. */
struct declaration {
	/* Where it is defined. Of a script's function, the end of that path from its package on. */
	string_id file;
	uint32_t line;
	uint32_t ordinal; /* orders those that the rest leaves alike, as a lambda's column does */
	string_id signature; /* "(int, long)", where overloads share a name */
	uint32_t is_local;   /* to its compilation unit, as a static function is */
	uint32_t unit; /* stands for that unit, if the function is defined in its primary file */
};

/* A location's function, file and line. A location has one more for each inlined call. */
struct source_frame {
	string_id function;
	string_id file;
	uint32_t line;
	struct declaration declaration;
};

/* One instruction. In a caller, the address lies inside its call instruction. */
struct location {
	uint64_t address;
	module_id module;
	/* The key ends here. */
	uint32_t function_offset; /* from the start of its function; 0 if that is unknown */
	uint32_t first_frame;	  /* in source_frames, innermost first */
	uint32_t frame_count;	  /* 0 until it is symbolized */
};

/* Stacks share their outer parts: each is a shorter stack plus one location. 0 is the empty one. */
struct stack {
	stack_id caller;
	location_id location;
};

struct host {
	string_id name;	   /* no two have the same */
	uint64_t end_time; /* of its part of the input */
};

/* A thread under one comm. A rename makes a new row. See model/identity/thread_identity.h. */
struct thread {
	int32_t pid;
	int32_t tid;
	string_id name;
	/* Only a trace's threads have more than zeroes here. */
	host_id host;		  /* its place in `hosts` plus 1 */
	uint32_t ordinal;	  /* among the host's threads that have this tid */
	uint32_t process_ordinal; /* the same for its pid */
	uint32_t is_foreign;	  /* its tid is not known to be of the host's own pid namespace */
};

struct event {
	string_id name;
	uint64_t frequency;   /* in Hz, or 0 */
	uint64_t period;      /* events for each sample, or 0 */
	uint64_t stack_limit; /* bytes copied at most */
	string_id unit;	      /* of its periods, if an imported file has said */
	string_id format;     /* a tracepoint's, as tracefs has it */
};

/* Why a stack is truncated: it lacks its outer frames, and views show "[cut]". */
enum cut {
	CUT_NONE,
	CUT_TOO_DEEP,
	CUT_OVERLOAD,
	CUT_NO_UNWIND_DATA,
	CUT_UNREADABLE,
	CUT_FRAME_POINTERS,
	CUT_DAMAGED,
	CUT_FORBIDDEN,
	CUT_RUNTIME,
	CUT_NO_FILE,
	CUT_COUNT,
};

#define CPU_UNKNOWN UINT32_MAX

struct sample {
	uint64_t time;	 /* 0 if its source does not say */
	uint64_t count;	 /* of the ticks or samples that it stands for; see count_decimals */
	uint64_t period; /* how many events it stands for; nanoseconds for a clock */
	thread_id thread;
	stack_id stack;
	uint32_t cpu;
	uint16_t event;
	uint8_t cut; /* enum cut */
	bool holds_interpreter_lock;
	label_set_id labels;
};

typedef VECTOR(struct sample) sample_vector;

struct wait;
struct thread_totals;
struct trace_event;

/* The callbacks through which a source hands on its samples, waits and traced events. */
struct sample_sink {
	void (*accept)(void *context, const struct sample *sample);
	void *context;
	/* Both NULL in a sink that has no use for waits. */
	void (*accept_wait)(void *context, const struct wait *wait);
	void (*accept_totals)(void *context, const struct thread_totals *totals);
	/* NULL in a sink that has no use for traced events. */
	void (*accept_event)(void *context, const struct trace_event *event);
	bool wants_operands; /* in each traced event */
	/* If not NULL, it takes the place of `accept` for a sample that has a payload. */
	void (*accept_with_payload)(void *context, const struct sample *sample,
				    const struct sample_payload *payload);
};

static inline void sink_accept(const struct sample_sink *sink, const struct sample *sample,
			       const struct sample_payload *payload)
{
	if (sink->accept_with_payload && !payload_is_empty(payload))
		sink->accept_with_payload(sink->context, sample, payload);
	else
		sink->accept(sink->context, sample);
}

/* For a sink that has no use for samples. */
static inline void ignore_sample(void *context, const struct sample *sample)
{
	(void)context;
	(void)sample;
}

enum loss {
	LOSS_SAMPLES,
	LOSS_PROCESS_RECORDS, /* mappings, forks and exits */
	LOSS_THROTTLES,	      /* times that the kernel paused sampling */
	LOSS_WAITS,
	LOSS_EVENTS, /* traced ones */
	LOSS_COUNT,
};

/* A key and a value, which views print as a line of the profile's header. */
struct metadata_entry {
	string_id key;
	string_id value;
};

/* The name of an event whose periods are numbers of samples. */
#define SUMMED_EVENT "samples"
/* The events of traced calls and spans. Their periods are nanoseconds of self time. */
#define CALLS_EVENT "calls"
#define SPANS_EVENT "spans"

/* The key of the metadata entries that say what the recording lacks. */
#define METADATA_NOTE "note"
/* Says which of a language runtime's frames the recording lacks. */
#define METADATA_RUNTIME "runtime"
/* A part of the target that could not be sampled, found out on the way. */
#define METADATA_GAP "gap"
/* How the target spent its time, and how much of that the samples cover. */
#define METADATA_REMARK "remark"
/* The CPU time that the kernel charged to the target, and the share of it that was sampled. */
#define METADATA_CPU_TIME "cpu time"
/* Whether each CPU or each thread had a sampling clock. */
#define METADATA_CLOCK "clock"
/* What a reader has told the user of the input. No recording has it. */
#define METADATA_WARNING "warning"
/* In recordings of 1.0: says why samples differ in the time that they stand for. */
#define METADATA_UNEVEN "uneven"
#define METADATA_DELAY "delay"
/* A tracepoint, and the filter that its samples passed in the kernel. */
#define METADATA_FILTER "filter"
#define METADATA_DATE "captured on"
/* Present if the recording holds a trace. Its value lists the traced patterns. */
#define METADATA_TRACE "trace"
#define METADATA_TARGET "target"
#define METADATA_HOSTNAME "hostname"
#define METADATA_KERNEL "kernel"
#define METADATA_ARCHITECTURE "arch"
/* Present if the user asked for call graphs while recording. */
#define METADATA_CALL_GRAPH "call graph"

struct profile {
	struct strings strings;
	INTERN_TABLE(struct module) modules;
	INTERN_TABLE(struct location) locations;
	INTERN_TABLE(struct stack) stacks;
	INTERN_TABLE(struct thread) threads;
	label_table label_sets;
	VECTOR(struct host) hosts; /* none unless there are several */
	VECTOR(struct source_frame) source_frames;
	struct role_table *roles; /* see model/roles.h */
	VECTOR(struct event) events;
	VECTOR(struct metadata_entry) metadata;
	VECTOR(struct trace_class) trace_classes;
	VECTOR(struct trace_field) trace_fields;
	int64_t clock_offset; /* from 1970 to time 0, if a trace has said */
	uint64_t losses[LOSS_COUNT];
	uint64_t start_time;
	uint64_t end_time;
	uint64_t written_at;  /* of the input file, in nanoseconds since 1970; 0 if there is none */
	bool has_fresh_names; /* from this machine's files, a moment ago */
	bool shows_interpreter_internals; /* every view is to show an interpreter's own functions */
	/* What other tools' formats lack: */
	bool has_unjudged_stacks; /* the format does not say whether they are truncated */
	bool lacks_cpus;
	bool has_big_endian_records; /* of tracepoints */
	bool has_32_bit_records;
	bool has_only_sums;	 /* no times, and perhaps no threads */
	unsigned count_decimals; /* counts and periods are in units of 10 to the minus this */
	id_vector newly_named;	 /* locations symbolized since a writer last looked */
};

/* Whether samples say which CPU they were taken on. If not, they all claim CPU 0. */
static inline bool profile_has_cpus(const struct profile *profile)
{
	return !profile->lacks_cpus && !profile->has_only_sums;
}

void profile_init(struct profile *profile);
void profile_deinit(struct profile *profile);

module_id profile_intern_module(struct profile *profile, struct module module);
location_id profile_intern_location(struct profile *profile, module_id module, uint64_t address,
				    uint64_t function_start);
thread_id profile_intern_thread(struct profile *profile, int32_t pid, int32_t tid,
				const char *name);
/* A pseudo-thread of no process, such as an interrupt. `id` is 0 for the kernel, -1 if unknown. */
thread_id profile_intern_host_thread(struct profile *profile, host_id host, int32_t id,
				     const char *name);

static inline stack_id profile_intern_stack(struct profile *profile, stack_id caller,
					    location_id location)
{
	struct stack stack = { caller, location };

	return intern_table_add(&profile->stacks, &stack, sizeof(stack));
}

/* See labels_intern(). */
static inline label_set_id profile_intern_labels(struct profile *profile, label_vector *labels)
{
	return labels_intern((struct label_space){ &profile->label_sets, &profile->strings },
			     labels);
}

/* Replaces a location's names. `frames` run from the innermost. */
void profile_name_location(struct profile *profile, location_id id, uint64_t function_start,
			   const struct source_frame *frames, size_t count);

/* The one location of `module` that has just these frames, for code with no lasting address. */
location_id profile_intern_named(struct profile *profile, module_id module,
				 const struct source_frame *frames, size_t count);

/* Adds a metadata entry, unless an equal one is there. */
void profile_add_metadata_once(struct profile *profile, const char *key, const char *format, ...)
	PRINTF_LIKE(3);
void profile_add_metadata(struct profile *profile, const char *key, const char *format, ...)
	PRINTF_LIKE(3);
/* The first value under `key`, or NULL. */
const char *profile_metadata(const struct profile *profile, const char *key);

/* Whether the event's period is nanoseconds of CPU time. */
bool profile_event_is_clock(const struct profile *profile, const struct event *event);
/* The unit of the event's periods: "ns", or what the event counts. */
const char *profile_event_unit(const struct profile *profile, const struct event *event);
/* Whether the event is CALLS_EVENT or SPANS_EVENT. */
bool profile_event_is_traced(const struct profile *profile, const struct event *event);

/* For a source that does not say when it began and ended. */
static inline void profile_include_time(struct profile *profile, uint64_t time)
{
	if (time && (!profile->start_time || time < profile->start_time))
		profile->start_time = time;
	profile->end_time = MAX(profile->end_time, time);
}

static inline const char *profile_text(const struct profile *profile, string_id id)
{
	return strings_get(&profile->strings, id);
}

static inline const struct module *profile_module_of(const struct profile *profile, location_id id)
{
	return &profile->modules.items[profile->locations.items[id].module];
}

/* The function that holds a location, and is not inlined; "" if it has no name yet. */
static inline const char *profile_function_at(const struct profile *profile, location_id id)
{
	const struct location *location = &profile->locations.items[id];

	return location->frame_count
		       ? profile_text(
				 profile,
				 profile->source_frames
					 .items[location->first_frame + location->frame_count - 1]
					 .function)
		       : "";
}
