/*
 * The main loop of `sonde top`: a capture that is shown as it runs, in the terminal browser or as
 * text.
 */
#pragma once

#include "record/recorder.h"
#include "views/tui/browser.h"

struct top_options {
	struct record_options recording;
	struct browser_setup view;
	struct filter filter;
	uint64_t delay; /* between refreshes */
	bool is_plain;	/* text, not the browser */
	bool shows_interpreter_internals;
	uint64_t entries; /* of the text */
};

MUST_CHECK struct error *top_run(struct top_options *options, int *status);
