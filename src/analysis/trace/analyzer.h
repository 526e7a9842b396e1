/* Runs analyses over a trace as it flows past. */
#pragma once

#include "analysis/filter.h"
#include "analysis/trace/findings.h"

#define ANALYSIS_NAMES "events, latency, functions, memory, locks, cpu, sched, syscalls, io"

struct event_pair {
	const char *begin;
	const char *end;
};

struct analysis_options {
	const struct filter *filter; /* only its tasks and times count */
	uint32_t wanted;	     /* a bit for each; 0 for all that have something to say */
	VECTOR(struct event_pair) pairs;
	const char
		*key; /* the field by which a pair's events find each other; NULL for the thread */
	const char *split_by; /* a field of the begins, each value of which gets a row */
};

/* Its bit's number, or -1. */
int analysis_find(const char *name);

struct analyzer;

/* Borrows both. */
struct analyzer *analyzer_create(struct profile *profile, const struct analysis_options *options);
void analyzer_destroy(struct analyzer *analyzer);

struct sample_sink analyzer_sink(struct analyzer *analyzer);
/* Call it once. It fails if an analysis that was asked for has nothing to go on. */
MUST_CHECK struct error *analyzer_report(struct analyzer *analyzer, struct findings *findings);
