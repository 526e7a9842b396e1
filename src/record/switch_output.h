/* One capture, recorded as a series of files that each stand alone: `record --switch-output`. */
#pragma once

#include "analysis/coverage.h"
#include "base/output.h"
#include "capture/capture.h"

/* All zeroes asks for one file, under the name that was given. */
struct switch_output_options {
	bool has_timestamps; /* each of the others needs it */
	bool is_wanted;	     /* on SIGUSR2, and by these two if they are not 0: */
	uint64_t size;
	uint64_t interval;
	uint64_t most_files; /* 0 for no limit */
};

struct switch_output;

/* Borrows the first two. It takes over the output, which must be a file, and leaves it empty. */
struct switch_output *switch_output_create(const struct switch_output_options *options,
					   bool is_quiet, struct profile *profile,
					   struct output *output);
void switch_output_destroy(struct switch_output *switch_output);

/* For the capture. */
struct sample_sink switch_output_sink(struct switch_output *switch_output);
/* Call it once the capture is made, before the functions below. */
void switch_output_start(struct switch_output *switch_output, struct capture *capture);
/* Gives the first file its name. */
MUST_CHECK struct error *switch_output_publish(struct switch_output *switch_output);
MUST_CHECK struct error *switch_output_flush(struct switch_output *switch_output);

/* Whether a switch is due or asked for, and can be made now. */
bool switch_output_wants_switch(const struct switch_output *switch_output, bool is_asked);
/* Between two steps of the capture. It may change every id in the profile. */
MUST_CHECK struct error *switch_output_switch(struct switch_output *switch_output);
/* Finishes the earlier files whose locations are all symbolized. Call it again by *due. */
MUST_CHECK struct error *switch_output_step(struct switch_output *switch_output, uint64_t *due);
/* Finishes all files, once the capture is over. `last` gets the last one. */
MUST_CHECK struct error *switch_output_finish(struct switch_output *switch_output,
					      struct output *last);

/* Of the latest file. */
const struct profile *switch_output_profile(const struct switch_output *switch_output);
const struct coverage *switch_output_coverage(const struct switch_output *switch_output);
