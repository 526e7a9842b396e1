/* Opens any input: detects its format, and runs that format's reader into a profile and a sink. */
#pragma once

#include "base/input.h"
#include "model/profile.h"
#include "recording/embedded_files.h"
#include "symbols/files/debug_files.h"

/* How much the view needs. A format may give more. */
enum detail {
	DETAIL_ALL,
	DETAIL_FLAT_UNLESS_STACKS, /* as below, if the samples have no stacks anyway */
	DETAIL_FLAT,		   /* only the function in which each sample fell */
};

struct import {
	struct input *input;
	struct profile *profile; /* fresh */
	struct sample_sink sink;
	struct debug_search search; /* for formats that hold addresses and no names */
	enum detail detail;
	bool wants_calls; /* of a recording's trace, in place of its samples */
	/* The time that the view is about, from the start, which calls are cut to; 0 for none. */
	uint64_t from;
	uint64_t until;
};

enum format {
	FORMAT_UNKNOWN,
	FORMAT_RECORDING,
	FORMAT_PERF_DATA,
	FORMAT_PPROF,
	FORMAT_CTF, /* the input is a folder */
	FORMAT_D_JSON,
	FORMAT_PERF_SCRIPT,
	FORMAT_FOLDED,
	FORMAT_BPFTRACE,
	FORMAT_STACK_BLOCKS, /* bcc and DTrace */
};

/* Adds the decoders that the input needs, and tells its format from its start. */
enum format import_detect(struct input *input);
/*
 * Reads all that is readable. What it has to pass over, it tells the user. A sink that takes no
 * events gets a trace's calls and spans as samples.
 */
MUST_CHECK struct error *import_read(const struct import *import, enum format format);
/* Fails if the input has passed a limit. */
MUST_CHECK struct error *import_check_limits(const struct input *input);
/* Warns if the input could not be read to its end. */
void import_report_failure(const struct input *input);

bool import_is_recording(const char *path);
/* Only the trace that a recording holds, if any. */
MUST_CHECK struct error *import_stored_trace(const char *path, embedded_files *files);
