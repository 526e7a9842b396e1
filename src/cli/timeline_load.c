/* Loads inputs into a timeline, and writes the HTML page with its messages and options. */
#include "cli/timeline_load.h"

#include <sys/stat.h>

#include "analysis/timeline/builder.h"
#include "base/message.h"
#include "base/parse.h"
#include "base/text.h"
#include "record/recorder.h"
#include "symbols/resymbolize.h"

#define LEAST_LIMIT 100

enum {
	OPTION_LIMIT = LONG_ONLY,
	OPTION_NO_SOURCE,
};

void timeline_load_init(struct timeline_load *load, struct profile_reader *reader, bool is_for_page)
{
	*load = (struct timeline_load){ .reader = reader, .is_for_page = is_for_page };
	timeline_init(&load->timeline);
}

void timeline_load_deinit(struct timeline_load *load)
{
	timeline_deinit(&load->timeline);
	source_warnings_deinit(&load->source_warnings);
	vector_deinit(&load->paths);
}

static void add_loaded_input(struct timeline_load *load, const char *name,
			     struct loaded_input *loaded_input)
{
	struct profile_reader *reader = load->reader;
	struct timeline *timeline = &load->timeline;
	uint16_t event;

	loaded_input_finish(loaded_input);
	timeline_add(timeline, name, loaded_input,
		     (struct timeline_options){ &reader->filter, reader->waits,
						!reader->hides_inlined, load->is_for_page });
	if (load->is_for_page)
		source_warnings_collect(&load->source_warnings, loaded_input->profile,
					reader->search);
	if (load->event && !error_discard(profile_reader_choose_event(reader, load->event, &event)))
		load->measure = timeline_intern(
			timeline,
			profile_text(&reader->profile, reader->profile.events.items[event].name));
}

/* What a reader warns of belongs in the page too. */
static void keep_warning(void *context, const char *text)
{
	profile_add_metadata(context, METADATA_WARNING, "%s", text);
}

static struct sample_sink sink_for(const struct timeline_load *load, struct loaded_input *input)
{
	struct sample_sink sink = loaded_input_sink(input);

	sink.wants_operands = load->is_for_page;
	return sink;
}

static struct error *read_one(struct timeline_load *load)
{
	struct profile_reader *reader = load->reader;
	CLEANUP(loaded_input_deinit) struct loaded_input loaded_input;

	loaded_input_init(&loaded_input, &reader->profile);
	TRY(profile_reader_open(reader));
	message_set_hook(keep_warning, &reader->profile);
	struct error *error = profile_reader_import(reader, sink_for(load, &loaded_input));

	message_set_hook(NULL, NULL);
	TRY(error);
	resymbolize(&reader->profile, reader->search, reader->vmlinux);
	add_loaded_input(load, reader->input.name, &loaded_input);
	const struct timeline_input *input = &vector_last(&load->timeline.inputs);

	vector_each(note, &input->notes) {
		if (!reader->is_quiet && !note->was_said)
			message("%s%s%s", load->paths.count > 1 ? reader->input.name : "",
				load->paths.count > 1 ? ": " : "",
				timeline_text(&load->timeline, note->text));
	}
	return NULL;
}

static struct error *choose_measure(struct timeline_load *load)
{
	const struct profile_reader *reader = load->reader;
	struct timeline *timeline = &load->timeline;
	enum measure_kind wanted = reader->waits.view == VIEW_WALL ? MEASURE_WALL : MEASURE_OFF_CPU;
	LOCAL_BUFFER(names);

	if (reader->waits.view && load->event)
		return error_usage("-e and the options for waits each choose what is shown; give "
				   "one or the other");
	vector_each(measure, &timeline->measures) {
		const char *name = timeline_text(timeline, measure->name);

		buffer_format(&names, "%s%s", names.size ? ", " : "", name);
		if (reader->waits.view ? measure->kind == wanted
				       : load->event && !strcmp(name, load->event))
			load->measure = measure->name;
		if (reader->wants_calls && !load->measure && measure->kind >= MEASURE_SPANS)
			load->measure = measure->name;
	}
	if (reader->waits.view && !load->measure)
		return error_create("the input holds no waits; record them with `sonde record "
				    "--off-cpu`, or read it without the options for waits");
	if (load->event && !load->measure)
		return error_create("the input has no event '%s'; it has %s", load->event,
				    names.size ? buffer_text(&names) : "no stacks");
	return NULL;
}

static struct error *finish(struct timeline_load *load)
{
	const struct timeline *timeline = &load->timeline;

	timeline_finish(&load->timeline);
	TRY(choose_measure(load));
	if (!timeline->threads.count && !load->reader->is_quiet)
		message("there is nothing to show: the input has no samples or events, or none "
			"passes the filters");
	return NULL;
}

static bool are_one_file(const char *path, const char *other)
{
	struct stat a;
	struct stat b;

	return other && !stat(path, &a) && !stat(other, &b) &&
	       (S_ISREG(a.st_mode) || S_ISDIR(a.st_mode)) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

struct error *timeline_load_inputs(struct timeline_load *load)
{
	struct profile_reader *reader = load->reader;

	if (reader->path || !load->paths.count) {
		vector_push(&load->paths, NULL);
		memmove(load->paths.items + 1, load->paths.items,
			(load->paths.count - 1) * sizeof(char *));
		*load->paths.items = reader->path;
	}
	vector_each(path, &load->paths) {
		for (const char **earlier = load->paths.items; earlier < path; earlier++) {
			if (are_one_file(*path, *earlier))
				return error_usage(
					"%s is named twice, and would count twice; name it once",
					*path);
		}
		profile_reader_reset(reader, *path);
		TRY(read_one(load));
	}
	return finish(load);
}

struct error *timeline_load_record(struct timeline_load *load, const struct record_options *options,
				   int *status)
{
	CLEANUP(loaded_input_deinit) struct loaded_input loaded_input;

	loaded_input_init(&loaded_input, &load->reader->profile);
	TRY(recorder_run(options, loaded_input.profile, NULL, sink_for(load, &loaded_input),
			 status));
	add_loaded_input(load, "the recording", &loaded_input);
	return finish(load);
}

struct error *timeline_load_open_output(const struct timeline_load *load, const char *path,
					struct output *output)
{
	bool is_input = are_one_file(path, load->reader->path) || import_is_recording(path);

	vector_each(input, &load->paths)
		is_input |= are_one_file(path, *input);
	return is_input ? error_usage("%s is an input or a recording, and would be lost; give -o "
				      "another name",
				      path)
			: output_init(output, path, OUTPUT_SHARED);
}

static void announce_sources(struct page_sources sources, const char *option)
{
	if (sources.shown)
		message("the page holds source code from %u file%s; %s leaves it out",
			sources.shown, text_plural(sources.shown), option ? option : "--no-source");
	if (sources.withheld)
		message("the page leaves out %u source file%s that the user who ran sudo may not "
			"read",
			sources.withheld, text_plural(sources.withheld));
}

struct error *timeline_load_write_page(struct timeline_load *load, struct page_style style,
				       struct output *output)
{
	struct timeline *timeline = &load->timeline;
	bool is_quiet = load->reader->is_quiet;
	LOCAL_BUFFER(size);

	style.measure = timeline_text(timeline, load->measure);
	style.source_root = load->reader->search.root;
	style.source_warnings = load->source_warnings;
	struct page_sources sources = page_write(timeline, &style, output);

	TRY(output_flush(output));
	TRY(output_publish(output, REPLACE_EARLIER));
	vector_each(sentence, &timeline->reductions) {
		if (!is_quiet)
			message("to keep the page quick, %s", timeline_text(timeline, *sentence));
	}
	if (timeline->reductions.count && !is_quiet)
		message("for full detail, choose a part with --time or --tid, or raise --limit");
	if (!is_quiet || load->announces_source)
		announce_sources(sources, load->no_source_option);
	text_append_size(&size, output->written);
	if (!is_quiet && strcmp(output->path, "-") != 0)
		message("wrote %s (%s); open it in a browser", output->path, buffer_text(&size));
	return NULL;
}

static struct error *apply_page(void *context, int id, const char *value)
{
	struct page_style *style = context;

	style->hides_source |= id == OPTION_NO_SOURCE;
	if (id == OPTION_LIMIT &&
	    (!parse_unsigned(value, &style->limit) || style->limit < LEAST_LIMIT))
		return option_wrong("--limit", value, "a number of rows, from 100 up");
	return NULL;
}

struct option_group page_options(struct page_style *style)
{
	static const struct option_spec specs[] = {
		{ OPTION_LIMIT, "limit", "ROWS",
		  "reduce detail past this many samples, waits or events; 2000000", NULL },
		{ OPTION_NO_SOURCE, "no-source", NULL, "put no lines of source code into the page",
		  NULL },
		{ 0 },
	};

	return (struct option_group){ "Page", specs, apply_page, style };
}
