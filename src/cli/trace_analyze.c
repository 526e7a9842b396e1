/* `sonde trace analyze`: runs analyses on a trace's events, and prints tables or JSON. */
#include <unistd.h>

#include "analysis/trace/analyzer.h"
#include "base/message.h"
#include "base/output.h"
#include "base/parse.h"
#include "cli/input_options.h"
#include "cli/trace_options.h"
#include "trace/find_trace.h"
#include "views/findings/findings_writer.h"

#define USUAL_ROWS 20

enum {
	PAIR = LONG_ONLY,
	KEY,
	BY,
	JSON,
	TOP,
	HISTOGRAMS,
	SYMFS,
};

struct arguments {
	struct profile_reader reader;
	struct analysis_options options;
	struct findings_style style;
	bool has_most_rows;
	bool writes_json;
	struct arena texts;
};

static const struct option_spec specs[] = {
	{ 'i', "input", "INPUT", NULL, NULL },
	{ 'a', "analysis", "NAME,...", ANALYSIS_NAMES, NULL },
	{ PAIR, "pair", "BEGIN,END", "the latency from one event to another, in place of spans",
	  NULL },
	{ KEY, "key", "FIELD", "pair those by this field, and not by thread", NULL },
	{ BY, "by", "FIELD", "a row of latencies for each value of this field", NULL },
	{ JSON, "json", NULL, "one JSON object, with all rows", NULL },
	{ TOP, "top", "ROWS", "of each table; 20 by default, and 0 for all", NULL },
	{ HISTOGRAMS, "histograms", NULL, "one for every row that has percentiles", NULL },
	{ SYMFS, "symfs", "FOLDER", "look for binaries and debug files here first", NULL },
	{ 0 },
};

static void arguments_deinit(struct arguments *arguments)
{
	profile_reader_deinit(&arguments->reader);
	vector_deinit(&arguments->options.pairs);
	arena_deinit(&arguments->texts);
}

static struct error *apply_list(struct arguments *arguments, int id, const char *value)
{
	CLEANUP(free_pointer_at) text_vector words = { 0 };

	parse_text_list(value, &arguments->texts, &words);
	if (id == PAIR && words.count != 2)
		return option_wrong("--pair", value,
				    "two events' names, such as app:sent,app:received");
	if (id == PAIR) {
		vector_push(&arguments->options.pairs, { words.items[0], words.items[1] });
		return NULL;
	}
	vector_each(word, &words) {
		int place = analysis_find(*word);

		if (place < 0)
			return option_wrong("--analysis", *word, "some of " ANALYSIS_NAMES);
		arguments->options.wanted |= 1U << place;
	}
	return NULL;
}

static struct error *apply(void *context, int id, const char *value)
{
	struct arguments *arguments = context;

	if (id == 'a' || id == PAIR)
		return apply_list(arguments, id, value);
	if (id == TOP && !parse_unsigned(value, &arguments->style.most_rows))
		return option_wrong("--top", value, "a number of rows");
	arguments->has_most_rows |= id == TOP;
	arguments->writes_json |= id == JSON;
	arguments->style.shows_all_histograms |= id == HISTOGRAMS;
	arguments->options.key = id == KEY ? value : arguments->options.key;
	arguments->options.split_by = id == BY ? value : arguments->options.split_by;
	arguments->reader.path = id == 'i' ? value : arguments->reader.path;
	arguments->reader.symfs = id == SYMFS ? value : arguments->reader.symfs;
	return NULL;
}

static struct error *analyze(struct arguments *arguments, struct findings *findings)
{
	struct profile_reader *reader = &arguments->reader;

	if (reader->path || access(DEFAULT_RECORDING, F_OK)) {
		const char *folder = find_trace_folder(reader->path, &arguments->texts);

		reader->path = folder ? folder : reader->path;
	}
	TRY(profile_reader_open(reader));
	struct analyzer *analyzer = analyzer_create(&reader->profile, &arguments->options);
	struct error *error = profile_reader_import(reader, analyzer_sink(analyzer));
	struct error *lack = analyzer_report(analyzer, findings);

	analyzer_destroy(analyzer);
	if (!error && !reader->profile.trace_classes.count)
		error = error_create("%s holds no traced events; record them with `sonde record "
				     "--trace PATTERN` or `sonde trace record`",
				     reader->input.name);
	if (error)
		error_destroy(TAKE(lack));
	return error ? error : lack;
}

struct error *trace_analyze(char **argv, int *status)
{
	CLEANUP(arguments_deinit) struct arguments arguments = { 0 };
	CLEANUP(findings_deinit) struct findings findings = { 0 };
	struct analysis_options *options = &arguments.options;
	LOCAL_OUTPUT(output);

	(void)status;
	profile_reader_init(&arguments.reader);
	const struct option_group groups[] = { { "Options", specs, apply, &arguments },
					       task_filter_options(&arguments.reader.filter) };
	struct command_line line = { "sonde trace analyze [OPTIONS] [DIR | SESSION | FILE]",
				     "Adds up a CTF trace, a recording's trace or D's JSON. With "
				     "no -a, it prints every table\nthat the trace has events for.",
				     groups, COUNT_OF(groups), .file = &arguments.reader.path };

	PARSE_OR_RETURN(&line, argv);
	if (options->key && !options->pairs.count)
		return error_usage("--key says how the events of a pair find each other; add "
				   "--pair BEGIN,END");
	if (options->pairs.count || options->split_by)
		options->wanted |= 1U << analysis_find("latency");
	if (!arguments.has_most_rows && !arguments.writes_json)
		arguments.style.most_rows = USUAL_ROWS;
	arguments.style.advice = "; --top 0 shows all";
	options->filter = &arguments.reader.filter;
	TRY(analyze(&arguments, &findings));
	TRY(output_init(&output, "-", OUTPUT_SHARED));
	(arguments.writes_json ? findings_write_json
			       : findings_write_text)(&findings, arguments.style, &output.pending);
	return output_flush(&output);
}
