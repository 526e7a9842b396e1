/* What one kind of analysis is, and what all of them are given. */
#pragma once

#include "analysis/trace/analyzer.h"
#include "base/map.h"
#include "model/namesakes.h"
#include "model/trace.h"

struct analysis_input {
	struct profile *profile;
	const struct analysis_options *options;
	struct frame_cache *names; /* only while reporting */
	struct findings *findings;
	struct namesakes namesakes; /* of the threads that the tables show */
	const char *cause; /* of an empty table, if an analysis knows better than its advice */
};

struct analysis {
	const char *name;
	const char *advice; /* on how to record what it needs */
	size_t size;	    /* of its state, which starts as zeroes */
	/* It is given every event, in order, whatever the filter's threads. */
	void (*add)(void *state, struct analysis_input *input, const struct trace_event *event);
	/* Adds its tables, even empty ones, and frees what the state holds. */
	void (*report)(void *state, struct analysis_input *input);
};

extern const struct analysis event_analysis, latency_analysis, function_analysis, memory_analysis,
	lock_analysis, cpu_analysis, scheduling_analysis, system_call_analysis, io_analysis;

/* Whether what starts then, there, counts. */
bool analysis_wants(const struct analysis_input *input, thread_id thread, uint32_t cpu,
		    uint64_t time);
uint64_t analysis_start(const struct analysis_input *input);
uint64_t analysis_duration(const struct analysis_input *input);

/* Each adds a cell. */
void analysis_add_function(const struct analysis_input *input, const char *key,
			   location_id location);
/* With its file and line. */
void analysis_add_call_site(const struct analysis_input *input, const char *key,
			    location_id location);
/* Only where there are several. */
void analysis_add_host(const struct analysis_input *input, host_id host);
/* Its name, then its host, pid and tid. */
void analysis_add_thread(struct analysis_input *input, thread_id id);

/* Sums by some key. */
struct totals_row {
	uint64_t key;
	uint64_t second_key;
	/* The key ends here. */
	uint64_t sums[4];
	uint32_t label; /* such as the latest name of its thread */
	length_vector lengths;
};

typedef INTERN_TABLE(struct totals_row) totals_table;

/* Valid until the next call. */
struct totals_row *totals_row_for(totals_table *entries, uint64_t key, uint64_t second_key);
void totals_table_deinit(totals_table *entries);
void totals_row_add_length(struct totals_row *entry, uint64_t length);
uint64_t totals_row_length(const struct totals_row *entry);

/* Remembers what each class is to an analysis: the place of its name in `names` plus 1, or 0. */
unsigned class_place(id_vector *known, const struct profile *profile, uint32_t class,
		     const char *prefix, const char *const *names);
