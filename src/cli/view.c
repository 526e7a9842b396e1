#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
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
	struct stack_choices choices = { 0 };
	CLEANUP(reading_deinit) struct reading reading;
	CLEANUP(timeline_load_deinit) struct timeline_load load;
	LOCAL_OUTPUT(output);

	(void)status;
	reading_init(&reading);
	timeline_load_init(&load, &reading, true);
	const struct option_group groups[] = {
		{ "Output", specs, apply, &arguments },
		page_options(&arguments.style),
		input_options(&reading),
		stack_options(&choices),
		filter_options(&reading.filter),
		wait_options(&reading.waits),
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
	load.event = choices.event;
	arguments.style.weight = choices.weight;
	arguments.style.shows_lines = choices.shows_lines;
	TRY(timeline_load_open_output(&load, arguments.path, &output));
	TRY(timeline_load_inputs(&load));
	return timeline_load_write_page(&load, arguments.style, &output);
}
