/* Finds, opens and loads a command's input, in any format, into a profile and its stack counts. */
#pragma once

#include "analysis/call_graph/call_tree.h"
#include "analysis/off_cpu/wall_time.h"
#include "cli/perf_time.h"
#include "formats/import.h"
#include "model/kept_samples.h"

#define DEFAULT_RECORDING "sonde.data"

struct profile_reader {
	const char *path;
	const char *symfs;
	const char *vmlinux;
	bool hides_inlined;
	bool is_quiet;
	bool shows_notes_itself; /* and the losses: in the output, and so not on stderr */
	bool is_one_of_several;	 /* so a message names the input */
	bool wants_calls;
	bool keeps_samples;
	enum detail detail;
	struct filter filter;
	struct perf_time time;
	struct wall_time_options waits;
	struct input input;
	enum format format;
	struct debug_search search;
	struct kept_samples samples; /* those that pass the filter, if it keeps them */
	struct profile profile;
	struct stack_counts stack_counts;
	struct wall_time wall_time; /* fills stack_counts, if waits are shown */
};

void profile_reader_init(struct profile_reader *reader);
void profile_reader_deinit(struct profile_reader *reader);

/* What is read when no file is named: the latest recording, or the one before it. */
const char *profile_reader_default_file(bool is_old);
/* Opens the input, and tells its format. */
MUST_CHECK struct error *profile_reader_open(struct profile_reader *reader);
/* Reads the open input into the profile and `sink`, in place of profile_reader_load(). */
MUST_CHECK struct error *profile_reader_import(struct profile_reader *reader,
					       struct sample_sink sink);
/* After that, makes the reader ready for another input with the same options. */
void profile_reader_reset(struct profile_reader *reader, const char *path);
/* The sink that fills stack_counts, `samples` or wall_time. Call it once for each input. */
struct sample_sink profile_reader_sink(struct profile_reader *reader);
/* Opens the input if need be, and fills the profile and the stack counts. Damage gets a warning. */
MUST_CHECK struct error *profile_reader_load(struct profile_reader *reader);
/* Symbolizes what the input left unnamed, says what is still missing, and finishes wall_time. */
void profile_reader_symbolize(struct profile_reader *reader);
/*
 * Says on stderr the recording's notes and losses, unless the command is quiet or shows those
 * itself.
 */
void profile_reader_explain_shortfall(const struct profile_reader *reader);
/* `name` may be NULL, for the first event that has samples. */
MUST_CHECK struct error *profile_reader_choose_event(const struct profile_reader *reader,
						     const char *name, uint16_t *chosen);
/* Says why a view came out empty. */
void profile_reader_explain_empty(const struct profile_reader *reader);

/* The options for a view of one event's stacks. All zeroes is the default. */
struct stack_options {
	const char *event;
	const char *weight;
	bool shows_lines;
};

MUST_CHECK struct error *profile_reader_tree_shape(const struct profile_reader *reader,
						   struct stack_options stacks,
						   struct call_tree_shape *shape);
