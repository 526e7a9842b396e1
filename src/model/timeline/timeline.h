/*
 * One or more inputs on one time axis, with every name settled and printable. It needs no profile.
 * The page and the exports are written from it.
 *
 * It is filled input by input (analysis/timeline/builder.h), and then finished. From then on, times
 * count from the origin of their input, and each table of rows is in their order.
 */
#pragma once

#include "base/buffer.h"
#include "model/identity/function_set.h"
#include "model/trace/trace_event.h"
#include "model/wait.h"

#define NO_THREAD UINT32_MAX
/* The kind of a function that stands for a thread's name, at the root of a stack. */
#define THREAD_ROOT MODULE_KIND_COUNT

struct timeline_function {
	string_id name;
	uint32_t kind;	   /* enum module_kind; unknown for a pseudo-frame such as "[lock]" */
	uint32_t entry;	   /* in the function set, until the timeline is finished; else 0 */
	string_id library; /* where only that tells it from another of its name; else 0 */
	/* The key ends here. */
	string_id name_in_library; /* for a view that shows the library beside it */
};

struct timeline_frame {
	uint32_t function;
	string_id library; /* its whole path */
	string_id file;	   /* the same */
	uint32_t line;
	uint32_t binary; /* in the function set */
	path_id path;	 /* of the file, there */
	uint32_t origin; /* enum frame_origin */
	/* The key ends here. */
	string_id library_name;
	string_id file_name;
};

/* A stack's id is above its caller's. 0 is the empty stack. */
struct timeline_stack {
	uint32_t caller;
	uint32_t frame;
};

/* A thread of one input, under one name. */
struct timeline_thread {
	uint32_t input;
	int32_t pid;
	int32_t tid;
	string_id name;
	string_id last_name;
	string_id host; /* 0 if unknown */
	/* As in the input's profile: */
	uint32_t ordinal;
	uint32_t process_ordinal;
	bool is_foreign;
	uint32_t lane;
};

/* A real thread, whatever its names and the inputs that know it. */
struct lane {
	uint32_t machine;
	int32_t tid;
	string_id idle_name; /* tells apart those with no id */
	int32_t shared_pid;  /* and so does this, if the id is unknown */
	uint32_t ordinal;
	uint32_t
		sole_input; /* plus 1, if its id may be another thread's in another input; else 0 */
	/* The key ends here. */
	int32_t pid;
	uint32_t process; /* the lane of its process's main thread, or else of its first */
	string_id name;
	string_id process_name; /* that of its main thread, or else its own */
	bool repeats_tid;	/* of an earlier lane of the machine */
	bool repeats_pid;	/* its pid is that of an earlier process of the machine */
};

/* One host in one group of inputs. That of a group's first host has the group's number. */
struct timeline_machine {
	uint32_t group;
	string_id host;
};

enum measure_kind {
	MEASURE_EVENT,
	MEASURE_WALL,
	MEASURE_OFF_CPU,
	MEASURE_SPANS,
	MEASURE_CALLS,
};

/* What a flame graph can show: pprof calls it a sample type. */
struct measure {
	string_id name;
	uint32_t kind; /* enum measure_kind */
	/* The key ends here. */
	string_id unit;	 /* of its periods: "ns", "samples", "bytes", or what its event counts */
	bool is_counted; /* its samples all stand for the same, so their number tells as much */
	uint64_t period; /* of its samples, if its inputs hold only sums and agree on it; else 0 */
};

struct timeline_note {
	string_id text;
	bool is_loss;  /* so what is shown falls short of what happened */
	bool was_said; /* on stderr */
};

struct timeline_input {
	string_id name;
	string_id host;
	string_id target;
	uint64_t start;
	uint64_t end;
	bool has_times;
	uint64_t uncut_end;   /* whatever the filter; the origin is its start then */
	uint64_t origin;      /* on its own clock */
	int64_t clock_offset; /* from 1970 to that clock's zero; 0 if unknown */
	uint32_t group;	      /* inputs that were recorded together share one */
	unsigned decimals;    /* of its samples' counts and periods */
	uint64_t samples;
	uint64_t clock_samples; /* of the first event */
	uint64_t not_sampled;	/* among clock_samples */
	uint64_t waits;
	uint64_t events;
	uint64_t lost;
	uint64_t judged_stacks; /* known to be whole or cut */
	uint64_t cut_stacks;
	VECTOR(struct metadata_entry) metadata;
	VECTOR(struct timeline_note) notes;
};

/* The time, thread and CPU with which each row of the tables below starts. */
struct row_header {
	uint64_t time;
	uint32_t thread;
	uint32_t cpu;
};

struct timeline_sample {
	struct row_header at;
	uint32_t stack;
	uint32_t measure;
	uint64_t count;
	uint64_t period;
	uint64_t wall;	     /* the nanoseconds that it adds to the wall clock */
	bool is_not_sampled; /* see model/not_sampled.h */
	label_set_id labels;
};

struct timeline_wait {
	struct row_header at;
	struct wait_time length;
	struct wait_time weight;
	uint32_t stack;	      /* while blocked; it ends in the reason */
	uint32_t queue_stack; /* while runnable */
	uint32_t waker;
	uint32_t waker_stack;
	uint8_t reason;
	bool is_open;
	label_set_id labels;
};

struct timeline_run {
	struct row_header at;
	uint64_t length;
};

struct timeline_slice {
	struct row_header at;
	uint64_t length;
	uint64_t first_value; /* of its begin */
	uint32_t class;	      /* of its begin */
	uint32_t stack;	      /* one frame for each slice around it, and one for itself */
	uint16_t depth;
	uint8_t kind; /* enum slice_kind */
	bool is_unfinished;
};

struct timeline_event {
	struct row_header at;
	uint64_t first_value;
	uint32_t class;
	uint32_t stack; /* 0 if none was taken */
	label_set_id labels;
	uint64_t operands; /* their place in the timeline's, plus one; or 0 */
};

typedef VECTOR(struct timeline_sample) timeline_sample_vector;

struct timeline {
	struct strings strings;
	struct function_set function_set; /* of all inputs, which are named together at the end */
	INTERN_TABLE(struct timeline_function) functions;
	INTERN_TABLE(struct timeline_frame) frames;
	INTERN_TABLE(struct timeline_stack) stacks;
	INTERN_TABLE(struct measure) measures;
	INTERN_TABLE(struct lane) lanes;
	label_table label_sets;
	VECTOR(struct timeline_machine) machines;
	VECTOR(struct timeline_thread) threads;
	VECTOR(struct timeline_input) inputs;
	VECTOR(struct trace_class) classes;
	VECTOR(struct trace_field) fields;
	VECTOR(uint64_t) values; /* text, enumerators and code are strings */
	timeline_sample_vector samples;
	timeline_sample_vector sums; /* samples that have no time */
	VECTOR(struct timeline_wait) waits;
	VECTOR(struct timeline_run) runs;
	VECTOR(struct timeline_slice) slices;
	VECTOR(struct timeline_event) events;
	struct buffer operands; /* of the events, packed as in operands.h */
	bool has_several_hosts;
	bool lacks_waits;     /* some were filtered out, pooled or lost */
	bool lacks_slices;    /* the short ones were dropped */
	id_vector reductions; /* sentences on the detail that was given up */
};

void timeline_init(struct timeline *timeline);
void timeline_deinit(struct timeline *timeline);
void timeline_finish(struct timeline *timeline);

/* The host's name if the lanes are of several hosts, and else "". */
const char *timeline_host_name(const struct timeline *timeline, uint32_t machine);

/* Makes `text` printable first. */
string_id timeline_intern(struct timeline *timeline, const char *text);
uint32_t timeline_intern_measure(struct timeline *timeline, struct measure measure);
uint32_t timeline_intern_frame(struct timeline *timeline, struct timeline_function function,
			       struct timeline_frame place);
uint32_t timeline_intern_stack(struct timeline *timeline, uint32_t caller, uint32_t frame);
/* `caller` with a pseudo-frame such as "[lock]" on top. */
uint32_t timeline_add_pseudo_frame(struct timeline *timeline, uint32_t caller,
				   const char *display_name);

static inline const char *timeline_text(const struct timeline *timeline, string_id id)
{
	return strings_get(&timeline->strings, id);
}

static inline const struct timeline_input *timeline_input_of(const struct timeline *timeline,
							     uint32_t thread)
{
	return &timeline->inputs.items[timeline->threads.items[thread].input];
}

static inline const struct timeline_function *timeline_function_of(const struct timeline *timeline,
								   uint32_t stack)
{
	uint32_t frame = timeline->stacks.items[stack].frame;

	return &timeline->functions.items[timeline->frames.items[frame].function];
}

/* The name of the stack's innermost frame. */
static inline const char *timeline_stack_name(const struct timeline *timeline, uint32_t stack)
{
	return timeline_text(timeline, timeline_function_of(timeline, stack)->name);
}

static inline enum measure_kind timeline_slice_measure(const struct timeline_slice *slice)
{
	return slice->kind < SLICE_CALL ? MEASURE_SPANS : MEASURE_CALLS;
}
