/*
 * The driver of `trace analyze`: passes a trace's events to the chosen analyses in one pass, and
 * collects their tables.
 */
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
	const char *key;      /* the field that pairs events; NULL for the thread */
	const char *split_by; /* a field of the begin events; each value gets a row */
};

/* The number of an analysis's bit in `wanted`, or -1. */
int analysis_find(const char *name);

struct analyzer;

/* Borrows both. */
struct analyzer *analyzer_create(struct profile *profile, const struct analysis_options *options);
void analyzer_destroy(struct analyzer *analyzer);

struct sample_sink analyzer_sink(struct analyzer *analyzer);
/* Call it once. It fails if an analysis that was asked for has nothing to go on. */
MUST_CHECK struct error *analyzer_report(struct analyzer *analyzer, struct findings *findings);
