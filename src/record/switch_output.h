/* One capture, recorded as a series of files that each stand alone: `record --switch-output`. */
#pragma once

#include "analysis/coverage.h"
#include "base/output.h"
#include "capture/capture.h"

/* All zeroes asks for one file, under the name that was given. */
struct switching {
	bool has_timestamps; /* each of the others needs it */
	bool is_wanted;	     /* on SIGUSR2, and by these two if they are not 0: */
	uint64_t size;
	uint64_t interval;
	uint64_t most_files; /* 0 for no limit */
};

struct file_series;

/* Borrows the first two. It takes over the output, which must be a file, and leaves it empty. */
struct file_series *file_series_create(const struct switching *switching, bool is_quiet,
				       struct profile *profile, struct output *output);
void file_series_destroy(struct file_series *series);

/* For the capture. */
struct sample_sink file_series_sink(struct file_series *series);
/* Call it once the capture is made, before the functions below. */
void file_series_start(struct file_series *series, struct capture *capture);
/* Gives the first file its name. */
MUST_CHECK struct error *file_series_publish(struct file_series *series);
MUST_CHECK struct error *file_series_flush(struct file_series *series);

/* Whether a switch is due or asked for, and can be made now. */
bool file_series_wants_switch(const struct file_series *series, bool is_asked);
/* Between two steps of the capture. It may change every id in the profile. */
MUST_CHECK struct error *file_series_switch(struct file_series *series);
/* Finishes the earlier files whose names have come. Call it again by *due. */
MUST_CHECK struct error *file_series_step(struct file_series *series, uint64_t *due);
/* Finishes all files, once the capture is over. `last` gets the last one. */
MUST_CHECK struct error *file_series_finish(struct file_series *series, struct output *last);

/* Of the latest file. */
const struct profile *file_series_profile(const struct file_series *series);
const struct coverage *file_series_coverage(const struct file_series *series);
