/*
 * The main loop of `sonde record`: runs a capture from start to end, with the command, signals, the
 * output file and the messages to the user.
 */
#pragma once

#include "base/output.h"
#include "capture/sampling.h"
#include "capture/target/target.h"
#include "record/switch_output.h"
#include "trace/config.h"

/* All zeroes, plus a target, asks for the defaults. */
struct record_options {
	struct target target;
	struct sampling_request sampling;
	struct session_config *trace; /* NULL if nothing is to be traced */
	struct switch_output_options switch_output;
	uint64_t duration; /* 0 for no limit */
	bool wants_call_graphs;
	bool has_event_before_cgroup; /* on the command line */
	bool is_quiet;
	bool stdout_is_taken; /* so a launched command's output goes to stderr */
	struct arena texts;
};

void record_options_deinit(struct record_options *options);

/* The duration counts from the end of the delay. */
static inline uint64_t record_options_run_time(const struct record_options *options)
{
	return options->duration ? options->sampling.delay + options->duration : 0;
}

/*
 * Records into a fresh `profile`, and prints a summary. The samples go to `file` if it is given,
 * which is published once sampling has begun; else to `sink`. With `switch_output`, `file` ends up
 * as the last of the files. *status becomes the exit status of the command if it ended by itself or
 * could not be run.
 */
MUST_CHECK struct error *recorder_run(const struct record_options *options, struct profile *profile,
				      struct output *file, struct sample_sink sink, int *status);
