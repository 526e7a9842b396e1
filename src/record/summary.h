/*
 * Writes a new recording's metadata (date, host, kernel, target), and prints the messages at its
 * start and end.
 */
#pragma once

#include "analysis/coverage.h"
#include "record/recorder.h"

void summary_add_metadata(struct profile *profile, const struct record_options *options);
/* Makes the date that of the profile's start. */
void summary_set_date(struct profile *profile);
/* Prints one line for a finished file of --switch-output. */
void summary_print_file(const struct profile *profile, const struct coverage *coverage,
			const struct output *file);
/* Says what a running target takes in, and how to end a recording that would not end by itself. */
void summary_announce(const struct profile *profile, const struct record_options *options);

/* `traced` is the number of events. *metadata_shown is as for coverage_explain_notes(). */
void summary_print(const struct profile *profile, const struct coverage *coverage,
		   const struct record_options *options, uint64_t traced, size_t *metadata_shown);
