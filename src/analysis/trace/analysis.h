/*
 * The operations table of one analysis of `trace analyze`, the input that each is given, and the
 * helpers that they share.
 */
#pragma once

#include "analysis/trace/analyzer.h"
#include "base/map.h"
#include "model/identity/name_ordinals.h"
#include "model/trace/trace_event.h"

struct analysis_input {
	struct profile *profile;
	const struct analysis_options *options;
	struct frame_cache *names; /* only while reporting */
	struct findings *findings;
	struct name_ordinals ordinals; /* of the threads that the tables show */
	const char *cause; /* of an empty table, if an analysis knows better than its advice */
};

struct analysis {
	const char *name;
	const char *advice; /* on how to record what it needs */
	size_t size;	    /* of its state, which starts as zeroes */
	/* Called for every event, in order, even of threads that the filter excludes. */
	void (*add)(void *state, struct analysis_input *input, const struct trace_event *event);
	/* Adds its tables, even empty ones, and frees what the state holds. */
	void (*report)(void *state, struct analysis_input *input);
};

extern const struct analysis event_analysis, latency_analysis, function_analysis, memory_analysis,
	lock_analysis, cpu_analysis, scheduling_analysis, system_call_analysis, io_analysis;

/* Whether an interval that starts at `time`, on this thread and CPU, passes the filter. */
bool analysis_wants(const struct analysis_input *input, thread_id thread, uint32_t cpu,
		    uint64_t time);
uint64_t analysis_start(const struct analysis_input *input);
uint64_t analysis_duration(const struct analysis_input *input);

/* Each of these adds a cell to the current row of the findings. */
void analysis_add_function(const struct analysis_input *input, const char *key,
			   location_id location);
/* The function with its file and line. */
void analysis_add_call_site(const struct analysis_input *input, const char *key,
			    location_id location);
/* Adds nothing unless the trace has several hosts. */
void analysis_add_host(const struct analysis_input *input, host_id host);
/* Adds the thread's name, host, pid and tid. */
void analysis_add_thread(struct analysis_input *input, thread_id id);

/* Sums and durations under a key that the analysis chooses. */
struct totals_row {
	uint64_t key;
	uint64_t second_key;
	/* The key ends here. */
	uint64_t sums[4];
	uint32_t detail; /* such as the latest name of its thread */
	length_vector lengths;
};

typedef INTERN_TABLE(struct totals_row) totals_table;

/* Finds or adds a row. It is valid until the next call. */
struct totals_row *totals_row_for(totals_table *entries, uint64_t key, uint64_t second_key);
void totals_table_deinit(totals_table *entries);
void totals_row_add_length(struct totals_row *entry, uint64_t length);
uint64_t totals_row_length(const struct totals_row *entry);

/*
 * The index in `names`, plus 1, of an event class's name without `prefix`; or 0. `known` caches the
 * answers by class.
 */
unsigned class_place(id_vector *known, const struct profile *profile, uint32_t class,
		     const char *prefix, const char *const *names);
