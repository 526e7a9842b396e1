/*
 * The main loop of `sonde stat`: counts a target's events once, in repeated runs, or by interval.
 */
#pragma once

#include "base/output.h"
#include "capture/target/target.h"
#include "linux/event_names.h"
#include "views/stat/count_table.h"

struct stat_options {
	struct target target;
	event_choices events; /* empty for the usual ones */
	struct arena texts;
	struct count_style style;
	uint64_t runs;
	uint64_t interval; /* these four may be 0 */
	uint64_t most_intervals;
	uint64_t delay;
	uint64_t duration; /* after the delay */
	bool writes_to_stderr;
	unsigned detail; /* how often -d was given */
	bool by_cpu;
	bool by_thread;
};

void stat_options_deinit(struct stat_options *options);
/* The output is published once counting has begun. *status becomes that of the command. */
MUST_CHECK struct error *stat_run(struct stat_options *options, struct output *output, int *status);
