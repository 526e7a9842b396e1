/*
 * The names of --switch-output's files, as perf gives them: FILE while it is written, and then
 * FILE.YYYYmmddHHMMSShh. Between the two, while its last locations are symbolized, it is
 * .FILE.YYYYmmddHHMMSShh.
 */
#pragma once

#include "base/output.h"
#include "base/vector.h"

struct dated_file {
	char *name;
	uint64_t inode;
};

/* All zeroes keeps every file. */
struct switch_output_names {
	uint64_t most;			/* 0 for no limit */
	uint64_t last_hundredth;	/* since 1970, in the latest name */
	VECTOR(struct dated_file) kept; /* the oldest first */
};

void switch_output_names_deinit(struct switch_output_names *files);

/* Gives a published file its hidden name, which frees its own for the next. */
MUST_CHECK struct error *switch_output_names_set_aside(struct switch_output_names *files,
						       struct output *output);
/*
 * Gives that file its final name, and deletes the oldest one if there are too many. The error's
 * number is ENOENT if someone else has moved or removed the file.
 */
MUST_CHECK struct error *switch_output_names_reveal(struct switch_output_names *files,
						    struct output *output);
