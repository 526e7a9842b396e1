/* D's options, which -x, `#pragma D option` and setopt() set. */
#pragma once

#include "base/error.h"

#define D_FRAME_LIMIT 127

/* A size or a count of 0 asks for the default. Intervals are in nanoseconds. */
struct d_options {
	uint64_t aggregation_interval;
	uint64_t aggregation_size;
	uint64_t buffer_size;
	uint64_t kernel_frames;
	uint64_t key_position;
	uint64_t scratch_size;
	uint64_t sort_position;
	uint64_t stack_indent;
	uint64_t string_size;
	uint64_t switch_interval;
	uint64_t user_frames;
	uint64_t variable_size;
	bool allows_no_match;
	bool allows_unused_arguments;
	bool has_default_arguments;
	bool includes_interrupts;
	bool indents_flow;
	bool is_destructive;
	bool is_quiet;
	bool shows_flow_sources;
	bool shows_flow_times;
	bool shows_raw_bytes;
	bool sorts_by_key;
	bool sorts_in_reverse;
	bool writes_json;
};

struct d_options d_default_options(void);
/* `setting` is NAME or NAME=VALUE. */
MUST_CHECK struct error *d_options_set(struct d_options *options, const char *setting,
				       bool is_running);

/* Parses a rate such as 97 or 10hz, or a period such as 5ms or 1sec. */
bool d_parse_interval(const char *text, uint64_t *nanoseconds);
