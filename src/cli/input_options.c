/* The option tables for a profile's input, filters and stacks. */
#include "cli/input_options.h"

#include <errno.h>
#include <unistd.h>

#include "base/parse.h"
#include "base/text.h"
#include "base/text_encoding.h"
#include "formats/text/line_reader.h"

/* As in perf, an item of a list of names may stand for the lines of a file. */
#define NAME_LIST_PREFIX "file://"

enum {
	OPTION_SYMFS = LONG_ONLY,
	OPTION_INLINE,
	OPTION_NO_INLINE,
	OPTION_PLUMBING,
	OPTION_CALLS,
	OPTION_GIL,
	OPTION_TID,
	OPTION_TIME,
	OPTION_WEIGHT,
	OPTION_LINES,
};

static const struct option_spec input_specs[] = {
	{ 'i', "input", "FILE", "the recording; - for stdin", NULL },
	{ OPTION_SYMFS, "symfs", "FOLDER", "look for binaries and debug files here first", NULL },
	{ 'k', "vmlinux", "FILE", "the recorded kernel's image, for names and lines", NULL },
	{ OPTION_NO_INLINE, "no-inline", NULL, "leave out inlined functions", NULL },
	{ OPTION_PLUMBING, "plumbing", NULL, "show the Python interpreter's own functions too",
	  NULL },
	{ OPTION_CALLS, "calls", NULL,
	  "a recording's traced calls and spans, in place of its samples", NULL },
	{ OPTION_INLINE, "inline", NULL, NULL, NULL },
	/* perf needs --force for another user's file. */
	{ 'f', "force", NULL, NULL, NULL },
	{ 'q', "quiet", NULL, "print no summary or advice", NULL },
	{ 0 },
};

static struct error *apply_input(void *context, int id, const char *value)
{
	struct profile_reader *reader = context;

	if (id == 'i' && reader->path)
		return error_usage("two recordings are named, %s and %s; give one", reader->path,
				   value);
	if (id == OPTION_SYMFS && access(value, F_OK) &&
	    (text_ends_with(value, ",flat") || text_ends_with(value, ",hierarchy")))
		return option_refuse("--symfs FOLDER,LAYOUT",
				     "says how the folder is laid out; give the folder alone");
	if (id == 'i')
		reader->path = value;
	else if (id == OPTION_SYMFS)
		reader->symfs = value;
	else if (id == 'k')
		reader->vmlinux = value;
	else if (id == 'q')
		reader->is_quiet = true;
	else if (id == OPTION_PLUMBING)
		reader->profile.shows_interpreter_internals = true;
	else if (id == OPTION_CALLS)
		reader->wants_calls = true;
	else if (id != 'f')
		reader->hides_inlined = id == OPTION_NO_INLINE;
	return NULL;
}

struct option_group input_options(struct profile_reader *reader)
{
	return (struct option_group){ "Input", input_specs, apply_input, reader };
}

/* The filters from TASK_FILTERS on need no stacks. */
#define TASK_FILTERS 5

static const struct option_spec filter_specs[] = {
	{ 'd', "dsos", "FILE,...", "only these libraries or programs", NULL },
	{ 'd', "dso", "FILE", NULL, NULL },
	{ 'S', "symbols", "NAME,...", "only these functions", NULL },
	{ 'S', "symbol", "NAME", NULL, NULL },
	{ OPTION_GIL, "gil", NULL, "only samples that hold Python's GIL", NULL },
	[TASK_FILTERS] = { 'p', "pid", "PID,...", "only these processes", NULL },
	{ OPTION_TID, "tid", "TID,...", "only these threads", NULL },
	{ 'C', "cpu", "CPUS", "only these CPUs", NULL },
	{ 'c', "comms", "NAME,...", "only threads with these names", NULL },
	{ 'c', "comm", "NAME", NULL, NULL },
	{ OPTION_TIME, "time", "FROM,TO", "only these seconds, counted from the start", NULL },
	{ 0 },
};

struct error *filter_option_time(struct filter *filter, const char *value)
{
	AUTO_FREE char *from = string_copy(value);
	char *until = from;

	strsep(&until, ",");
	filter->from = 0;
	filter->until = 0;
	if (!until || (*from && !parse_duration(from, &filter->from)) ||
	    (*until && (!parse_duration(until, &filter->until) || filter->until <= filter->from)))
		return option_wrong("--time", value,
				    "seconds from the start as FROM,TO, such as 1.5,3 or 10,");
	return NULL;
}

static struct error *add_ids(const char *option, const char *value, id_vector *ids)
{
	return parse_id_list(value, HIGHEST_TASK_ID, ids)
		       ? NULL
		       : option_wrong(option, value, "numbers, such as 1,4-6");
}

static struct error *add_names_from_file(struct filter *filter, const char *path,
					 text_vector *names)
{
	size_t known = names->count;
	struct line_reader reader;
	LOCAL_INPUT(input);

	if (access(path, R_OK))
		return error_advise(error_system(errno, "cannot read %s", path),
				    NAME_LIST_PREFIX " takes a file with a name on each line");
	TRY(input_init(&input, path));
	text_encoding_decode_input(&input);
	line_reader_init(&reader, &input);
	for (struct line line; line_reader_next(&reader, &line);) {
		line = line_trim(line);
		if (line.size)
			vector_push(names, arena_copy_text(&filter->texts, line.text, line.size));
	}
	line_reader_deinit(&reader);
	TRY(import_check_limits(&input));
	if (input.failure)
		return error_system(input.failure, "cannot read %s", path);
	/* An empty list would allow all. */
	return names->count > known ? NULL
				    : error_create("%s lists no names; put one on each line", path);
}

static struct error *add_names(struct filter *filter, const char *value, text_vector *names)
{
	CLEANUP(free_pointer_at) text_vector items = { 0 };

	parse_text_list(value, &filter->texts, &items);
	vector_each(item, &items) {
		if (text_starts_with(*item, NAME_LIST_PREFIX))
			TRY(add_names_from_file(filter, *item + strlen(NAME_LIST_PREFIX), names));
		else
			vector_push(names, *item);
	}
	return NULL;
}

static struct error *apply_filter(void *context, int id, const char *value)
{
	struct filter *filter = context;

	switch (id) {
	case 'p':
		return add_ids("--pid", value, &filter->pids);
	case OPTION_TID:
		return add_ids("--tid", value, &filter->tids);
	case 'C':
		return add_ids("--cpu", value, &filter->cpus);
	case OPTION_GIL:
		filter->needs_interpreter_lock = true;
		return NULL;
	case OPTION_TIME:
		return filter_option_time(filter, value);
	case 'c':
		return add_names(filter, value, &filter->thread_names);
	default:
		return add_names(filter, value, id == 'd' ? &filter->libraries : &filter->symbols);
	}
}

struct error *filter_option(struct filter *filter, int letter, const char *value)
{
	return apply_filter(filter, letter, value);
}

struct option_group filter_options(struct filter *filter)
{
	return (struct option_group){ "Filters", filter_specs, apply_filter, filter };
}

struct option_group task_filter_options(struct filter *filter)
{
	return (struct option_group){ "Filters", filter_specs + TASK_FILTERS, apply_filter,
				      filter };
}

static const struct option_spec stack_specs[] = {
	{ 'e', "event", "EVENT", "the event; the first by default", NULL },
	{ OPTION_WEIGHT, "weight", "WHAT", "count samples, or the period that they stand for",
	  NULL },
	{ OPTION_LINES, "lines", NULL, "add each frame's source file and line", NULL },
	{ 0 },
};

static struct error *apply_stack(void *context, int id, const char *value)
{
	struct stack_options *options = context;

	if (id == 'e')
		options->event = value;
	else if (id == OPTION_LINES)
		options->shows_lines = true;
	else if (!strcmp(value, "samples") || !strcmp(value, "period"))
		options->weight = value;
	else
		return option_wrong("--weight", value, "samples or period");
	return NULL;
}

struct option_group stack_options(struct stack_options *options)
{
	return (struct option_group){ "Stacks", stack_specs, apply_stack, options };
}
