/* `sonde trace view`: prints CTF traces as babeltrace2 does. trace/view.c does the printing. */
#include <string.h>

#include "base/clock.h"
#include "base/parse.h"
#include "cli/trace_options.h"
#include "linux/rlimits.h"
#include "trace/find_trace.h"
#include "trace/view.h"

enum {
	JSON = LONG_ONLY,
	SYMBOLS,
	BEGIN,
	END,
	SECONDS,
	DATE,
	UTC,
	NO_DELTA,
	WALL_CLOCK
};

struct arguments {
	struct view_options view;
	struct arena arena;
};

static void arguments_deinit(struct arguments *arguments)
{
	vector_deinit(&arguments->view.folders);
	vector_deinit(&arguments->view.patterns);
	vector_deinit(&arguments->view.exclusions);
	arena_deinit(&arguments->arena);
}

/* A double would lose the nanoseconds. */
static struct error *parse_time(const char *option, const char *value, int64_t *time)
{
	struct tm parts = { .tm_isdst = -1 };
	const char *rest = strptime(value, "%F %T", &parts);
	int64_t seconds = rest ? mktime(&parts) : strtoll(value, (char **)&rest, 10);
	bool has_seconds = rest > value && !__builtin_mul_overflow(seconds, SECOND, time) &&
			   *time < INT64_MAX - (int64_t)SECOND;

	rest += *rest == '.';
	for (int64_t unit = SECOND / 10; has_seconds && *rest >= '0' && *rest <= '9'; unit /= 10)
		*time += unit * (*rest++ - '0');
	return has_seconds && !*rest
		       ? NULL
		       : option_wrong(option, value,
				      "a time as --clock-date or --clock-seconds prints it");
}

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;
	struct view_options *view = &arguments->view;

	view->writes_json |= id == JSON;
	view->symbolizes |= id == SYMBOLS;
	view->printer.shows_seconds |= id == SECONDS;
	view->printer.shows_date |= id == DATE;
	view->printer.is_utc |= id == UTC;
	view->printer.hides_delta |= id == NO_DELTA;
	view->printer.shows_wall_clock |= id == WALL_CLOCK;
	view->filter = id == 'f' ? value : view->filter;
	if (id == 'i' || id == 't')
		vector_push(&view->folders, value);
	if (id == 'e' || id == 'x')
		parse_text_list(value, &arguments->arena,
				id == 'e' ? &view->patterns : &view->exclusions);
	return id == BEGIN ? parse_time("--begin", value, &view->begin)
	       : id == END ? parse_time("--end", value, &view->end)
			   : NULL;
}

static struct error *find_folders(struct arguments *arguments)
{
	text_vector *folders = &arguments->view.folders;

	vector_each(word, folders) {
		const char *folder = find_trace_folder(*word, &arguments->arena);

		*word = folder ? folder : *word;
	}
	if (folders->count)
		return NULL;
	vector_push(folders, find_trace_folder(NULL, &arguments->arena));
	return vector_last(folders) ? NULL
				    : error_usage("there is no current session, and ~/sonde-traces "
						  "has no trace; name a folder");
}

struct error *trace_view(char **argv, int *status)
{
	static const struct option_spec specs[] = {
		{ 'e', "event", "PATTERN,...", "only these events", NULL },
		{ 'x', "exclude", "PATTERN,...", "not these", NULL },
		{ 'f', "filter", "EXPRESSION", "only events whose fields pass", NULL },
		{ BEGIN, "begin", "TIME", "only from this time on", NULL },
		{ END, "end", "TIME", "only up to this time", NULL },
		{ JSON, "json", NULL, "one JSON object on each line", NULL },
		{ SYMBOLS, "symbols", NULL, "name the addresses of code", NULL },
		{ SECONDS, "clock-seconds", NULL, "times in seconds since 1970", NULL },
		{ DATE, "clock-date", NULL, "times with their dates", NULL },
		{ UTC, "clock-gmt", NULL, "times in UTC", NULL },
		{ NO_DELTA, "no-delta", NULL, "leave out the time since the line before", NULL },
		{ WALL_CLOCK, "wall-clock", NULL, "times that follow the wall clock's steps",
		  NULL },
		{ 't', "trace-path", "DIR", NULL, NULL },
		{ 'i', "input", "DIR", NULL, NULL },
		{ 0 },
	};
	CLEANUP(arguments_deinit)
	struct arguments arguments = { .view = { .begin = INT64_MIN, .end = INT64_MAX } };
	const struct option_group group = { "Options", specs, apply, &arguments };
	struct command_line line = {
		"sonde trace view [OPTIONS] [DIR | SESSION]...",
		"Prints every CTF trace below the folders, merged by time, as babeltrace2 does. "
		"With none\nit takes the current session's, or else the newest in ~/sonde-traces.",
		&group, 1, .operands = &arguments.view.folders
	};
	LOCAL_OUTPUT(output);

	(void)status;
	PARSE_OR_RETURN(&line, argv);
	TRY(find_folders(&arguments));
	TRY(output_init(&output, "-", OUTPUT_SHARED));
	rlimits_raise_oom_score();
	return view_traces(&arguments.view, &output);
}
