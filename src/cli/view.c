/* `sonde view`: writes one HTML page with a timeline, a flame graph and tables. */
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/input_options.h"
#include "cli/timeline_load.h"

#define DEFAULT_PAGE "sonde.html"

enum {
	OPTION_TITLE = LONG_ONLY,
	OPTION_FOR_WATCH,
};

struct arguments {
	const char *path;
	bool is_for_watch;
	struct page_style style;
};

static const struct option_spec specs[] = {
	{ 'o', "output", "FILE.html", DEFAULT_PAGE " by default; - for stdout", NULL },
	{ OPTION_TITLE, "title", "TEXT", "the heading", NULL },
	{ OPTION_FOR_WATCH, "for-watch", NULL, NULL, NULL },
	{ 0 },
};

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;

	if (id == OPTION_FOR_WATCH)
		arguments->is_for_watch = true;
	else
		*(id == 'o' ? &arguments->path : &arguments->style.flame.title) = value;
	return NULL;
}

struct error *command_view(char **argv, int *status)
{
	struct arguments arguments = { .path = DEFAULT_PAGE };
	struct stack_options stacks = { 0 };
	CLEANUP(profile_reader_deinit) struct profile_reader reader;
	CLEANUP(timeline_load_deinit) struct timeline_load load;
	LOCAL_OUTPUT(output);

	(void)status;
	profile_reader_init(&reader);
	timeline_load_init(&load, &reader, true);
	const struct option_group groups[] = {
		{ "Output", specs, apply, &arguments },
		page_options(&arguments.style),
		input_options(&reader),
		stack_options(&stacks),
		filter_options(&reader.filter),
		wait_options(&reader.waits),
	};
	struct command_line line = {
		.usage = "sonde view [OPTIONS] [INPUT...]",
		.summary = "Writes one page with a timeline, a flame graph and tables. An input is "
			   "a recording, a CTF\nfolder, D's JSON, or another tool's profile.",
		.groups = groups,
		.group_count = COUNT_OF(groups),
		.operands = &load.paths,
	};

	TRY(options_parse(&line, argv));
	if (line.showed_help)
		return NULL;
	if (!flame_is_page(arguments.path) && strcmp(arguments.path, "-") != 0 &&
	    !text_starts_with(arguments.path, "/dev/"))
		return error_usage("%s is no name for a page; give one that ends in .html",
				   arguments.path);
	load.announces_source = arguments.is_for_watch;
	load.no_source_option = arguments.is_for_watch ? "`sonde view --no-source`" : NULL;
	load.event = stacks.event;
	arguments.style.weight = stacks.weight;
	arguments.style.shows_lines = stacks.shows_lines;
	TRY(timeline_load_open_output(&load, arguments.path, &output));
	TRY(timeline_load_inputs(&load));
	return timeline_load_write_page(&load, arguments.style, &output);
}
