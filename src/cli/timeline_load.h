/* Reads inputs into a timeline, for the commands that write a page or an export. */
#pragma once

#include "cli/options.h"
#include "cli/profile_reader.h"
#include "views/html/page.h"

struct timeline_load {
	struct profile_reader *reader; /* has the options, and holds each input in turn */
	bool is_for_page;
	const char *event;	      /* the one that the user has named */
	const char *no_source_option; /* for a command that has no --no-source of its own */
	bool announces_source;	      /* even if it is quiet */
	text_vector paths;
	struct timeline timeline;
	source_warnings source_warnings; /* for a page */
	string_id measure;		 /* that the options ask for, or 0 */
};

/* Borrows the reading. */
void timeline_load_init(struct timeline_load *load, struct profile_reader *reader,
			bool is_for_page);
void timeline_load_deinit(struct timeline_load *load);

/* Reads the paths, or else the usual input, and finishes the timeline. */
MUST_CHECK struct error *timeline_load_inputs(struct timeline_load *load);

struct record_options;
/* The same for a target that is recorded now. */
MUST_CHECK struct error *timeline_load_record(struct timeline_load *load,
					      const struct record_options *options, int *status);

/* Refuses to let `path` replace one of the inputs, or a recording. */
MUST_CHECK struct error *timeline_load_open_output(const struct timeline_load *load,
						   const char *path, struct output *output);
MUST_CHECK struct error *timeline_load_write_page(struct timeline_load *load,
						  struct page_style style, struct output *output);

struct option_group page_options(struct page_style *style);
