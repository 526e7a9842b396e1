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

void gathering_init(struct gathering *gathering, struct reading *reading, bool is_for_page)
{
	*gathering = (struct gathering){ .reading = reading, .is_for_page = is_for_page };
	timeline_init(&gathering->timeline);
}

void gathering_deinit(struct gathering *gathering)
{
	timeline_deinit(&gathering->timeline);
	source_warnings_deinit(&gathering->source_warnings);
	vector_deinit(&gathering->paths);
}

static void add_history(struct gathering *gathering, const char *name, struct history *history)
{
	struct reading *reading = gathering->reading;
	struct timeline *timeline = &gathering->timeline;
	uint16_t event;

	history_finish(history);
	timeline_add(timeline, name, history,
		     (struct timeline_choices){ &reading->filter, reading->waits,
						!reading->hides_inlined, gathering->is_for_page });
	if (gathering->is_for_page)
		source_warnings_collect(&gathering->source_warnings, history->profile,
					reading->search);
	if (gathering->event &&
	    !error_discard(reading_choose_event(reading, gathering->event, &event)))
		gathering->measure = timeline_intern(
			timeline,
			profile_text(&reading->profile, reading->profile.events.items[event].name));
}

/* What a reader warns of belongs in the page too. */
static void keep_warning(void *context, const char *text)
{
	profile_add_fact(context, FACT_WARNING, "%s", text);
}

static struct error *read_one(struct gathering *gathering)
{
	struct reading *reading = gathering->reading;
	CLEANUP(history_deinit) struct history history;

	history_init(&history, &reading->profile);
	TRY(reading_open(reading));
	message_listen(keep_warning, &reading->profile);
	struct error *error = reading_import(reading, history_sink(&history));

	message_listen(NULL, NULL);
	TRY(error);
	late_names_apply(&reading->profile, reading->search, reading->vmlinux);
	add_history(gathering, reading->input.name, &history);
	const struct timeline_input *input = &vector_last(&gathering->timeline.inputs);

	vector_each(note, &input->notes) {
		if (!reading->is_quiet && !note->was_said)
			message("%s%s%s", gathering->paths.count > 1 ? reading->input.name : "",
				gathering->paths.count > 1 ? ": " : "",
				timeline_text(&gathering->timeline, note->text));
	}
	return NULL;
}

static struct error *choose_measure(struct gathering *gathering)
{
	const struct reading *reading = gathering->reading;
	struct timeline *timeline = &gathering->timeline;
	enum measure_kind wanted =
		reading->waits.view == VIEW_WALL ? MEASURE_WALL : MEASURE_OFF_CPU;
	LOCAL_BUFFER(names);

	if (reading->waits.view && gathering->event)
		return error_usage("-e and the options for waits each choose what is shown; give "
				   "one or the other");
	vector_each(measure, &timeline->measures) {
		const char *name = timeline_text(timeline, measure->name);

		buffer_format(&names, "%s%s", names.size ? ", " : "", name);
		if (reading->waits.view ? measure->kind == wanted
					: gathering->event && !strcmp(name, gathering->event))
			gathering->measure = measure->name;
		if (reading->wants_calls && !gathering->measure && measure->kind >= MEASURE_SPANS)
			gathering->measure = measure->name;
	}
	if (reading->waits.view && !gathering->measure)
		return error_create("the input holds no waits; record them with `sonde record "
				    "--off-cpu`, or read it without the options for waits");
	if (gathering->event && !gathering->measure)
		return error_create("the input has no event '%s'; it has %s", gathering->event,
				    names.size ? buffer_text(&names) : "no stacks");
	return NULL;
}

static struct error *finish(struct gathering *gathering)
{
	const struct timeline *timeline = &gathering->timeline;

	timeline_finish(&gathering->timeline);
	TRY(choose_measure(gathering));
	if (!timeline->threads.count && !gathering->reading->is_quiet)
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

struct error *gathering_read(struct gathering *gathering)
{
	struct reading *reading = gathering->reading;

	if (reading->path || !gathering->paths.count) {
		vector_push(&gathering->paths, NULL);
		memmove(gathering->paths.items + 1, gathering->paths.items,
			(gathering->paths.count - 1) * sizeof(char *));
		*gathering->paths.items = reading->path;
	}
	vector_each(path, &gathering->paths) {
		for (const char **earlier = gathering->paths.items; earlier < path; earlier++) {
			if (are_one_file(*path, *earlier))
				return error_usage(
					"%s is named twice, and would count twice; name it once",
					*path);
		}
		reading_start_over(reading, *path);
		TRY(read_one(gathering));
	}
	return finish(gathering);
}

struct error *gathering_record(struct gathering *gathering, const struct recording_plan *plan,
			       int *status)
{
	CLEANUP(history_deinit) struct history history;

	history_init(&history, &gathering->reading->profile);
	TRY(recorder_run(plan, history.profile, NULL, history_sink(&history), status));
	add_history(gathering, "the recording", &history);
	return finish(gathering);
}

struct error *gathering_open_output(const struct gathering *gathering, const char *path,
				    struct output *output)
{
	bool is_input = are_one_file(path, gathering->reading->path) || import_is_recording(path);

	vector_each(input, &gathering->paths)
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

struct error *gathering_write_page(struct gathering *gathering, struct page_style style,
				   struct output *output)
{
	struct timeline *timeline = &gathering->timeline;
	bool is_quiet = gathering->reading->is_quiet;
	LOCAL_BUFFER(size);

	style.measure = timeline_text(timeline, gathering->measure);
	style.source_root = gathering->reading->search.root;
	style.source_warnings = gathering->source_warnings;
	struct page_sources sources = page_write(timeline, &style, output);

	TRY(output_flush(output));
	TRY(output_publish(output, REPLACE_EARLIER));
	vector_each(sentence, &timeline->reductions) {
		if (!is_quiet)
			message("to keep the page quick, %s", timeline_text(timeline, *sentence));
	}
	if (timeline->reductions.count && !is_quiet)
		message("for full detail, choose a part with --time or --tid, or raise --limit");
	if (!is_quiet || gathering->announces_source)
		announce_sources(sources, gathering->no_source_option);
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
