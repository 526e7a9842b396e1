/* What one kind of analysis is, and what all of them are given. */
#pragma once

#include "analysis/trace/analyzer.h"
#include "base/map.h"
#include "model/namesakes.h"
#include "model/trace.h"

struct study {
	struct profile *profile;
	const struct analysis_choices *choices;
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
	void (*add)(void *state, struct study *study, const struct trace_event *event);
	/* Adds its tables, even empty ones, and frees what the state holds. */
	void (*report)(void *state, struct study *study);
};

extern const struct analysis event_analysis, latency_analysis, function_analysis, memory_analysis,
	lock_analysis, cpu_analysis, scheduling_analysis, system_call_analysis, io_analysis;

/* Whether what starts then, there, counts. */
bool study_wants(const struct study *study, thread_id thread, uint32_t cpu, uint64_t time);
uint64_t study_start(const struct study *study);
uint64_t study_duration(const struct study *study);

/* Each adds a cell. */
void study_add_function(const struct study *study, const char *key, location_id location);
/* With its file and line. */
void study_add_site(const struct study *study, const char *key, location_id location);
/* Only where there are several. */
void study_add_host(const struct study *study, host_id host);
/* Its name, then its host, pid and tid. */
void study_add_thread(struct study *study, thread_id id);

/* Sums by some key. */
struct entry {
	uint64_t key;
	uint64_t second_key;
	/* The key ends here. */
	uint64_t sums[4];
	uint32_t label; /* such as the latest name of its thread */
	length_vector lengths;
};

typedef INTERN_TABLE(struct entry) totals_table;

/* Valid until the next call. */
struct entry *totals_entry(totals_table *entries, uint64_t key, uint64_t second_key);
void totals_table_deinit(totals_table *entries);
void entry_add_length(struct entry *entry, uint64_t length);
uint64_t entry_total(const struct entry *entry);

/* Remembers what each class is to an analysis: the place of its name in `names` plus 1, or 0. */
unsigned class_place(id_vector *known, const struct profile *profile, uint32_t class,
		     const char *prefix, const char *const *names);
