/*
 * The main loop of `sonde dtrace`: compiles a script, loads and attaches its programs, runs the
 * consumer, and fires BEGIN and END.
 */
#pragma once

#include "dtrace/sources.h"

struct d_driver_options {
	VECTOR(struct d_source_request) sources;
	text_vector arguments; /* from $1 on */
	text_vector settings;  /* as for -x */
	text_vector preprocessor_options;
	VECTOR(char **) commands;
	id_vector pids;
	const char *output_path;
	bool target_is_command; /* the first process that was named is $target */
	bool preprocesses;
	bool only_lists;
	bool is_verbose;
	bool only_compiles;
	bool shows_code;
};

/* Sets *status to the script's argument to exit(). */
MUST_CHECK struct error *d_driver_run(const struct d_driver_options *options, int *status);
