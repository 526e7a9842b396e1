/*
 * The Firefox Profiler's processed format, which it upgrades from any earlier version. Its simpler
 * Gecko format has no weights. Each thread has tables of its own, and all share the strings.
 */
#include "base/clock.h"
#include "formats/export/export.h"
#include "formats/export/firefox_markers.h"
#include "model/timeline/weights.h"

#define PROCESSED_VERSION 56
#define GECKO_VERSION 31
#define LIBRARY_RESOURCE 1

/* The timeline's ids, by the thread's own. */
typedef INTERN_TABLE(uint32_t) id_table;

struct function_key {
	uint32_t function;
	string_id library;
	string_id file;
};

struct writer {
	struct timeline *timeline;
	const struct measure *measure;
	struct json json;
	weighing_vector weighings;
	/* The tables of the thread that is being written: */
	id_table stacks;
	id_table frames;
	id_table libraries;
	INTERN_TABLE(struct function_key) functions;
	id_vector path;
};

static uint32_t own_id(id_table *table, uint32_t id)
{
	return intern_table_add(table, &id, sizeof(id));
}

static bool has_id(id_table *table, uint32_t id)
{
	return intern_table_search(&table->index, table->items, table->count, sizeof(id), &id,
				   sizeof(id)) < table->count;
}

/* A stack must come after its caller. */
static uint32_t own_stack(struct writer *writer, uint32_t stack)
{
	for (uint32_t id = stack; id && !has_id(&writer->stacks, id);
	     id = writer->timeline->stacks.items[id].caller)
		vector_push(&writer->path, id);
	while (writer->path.count)
		own_id(&writer->stacks, writer->path.items[--writer->path.count]);
	return own_id(&writer->stacks, stack);
}

static uint32_t own_function(struct writer *writer, const struct timeline_frame *frame)
{
	struct function_key key = { frame->function, frame->library, frame->file };

	return intern_table_add(&writer->functions, &key, sizeof(key));
}

static void write_samples(struct writer *writer, const id_vector *rows)
{
	const char *unit =
		writer->measure ? timeline_text(writer->timeline, writer->measure->unit) : "";
	bool is_counted = writer->measure && writer->measure->is_counted;
	bool is_time = !strcmp(unit, "ns") && !is_counted;
	const struct weighing *all = writer->weighings.items;
	struct json *json = &writer->json;
	uint64_t time = 0;

	json_open(json, "samples", '{');
	FIREFOX_COLUMN(json, "stack", rows, own_stack(writer, all[*row].stack));
	json_open(json, "time", '[');
	vector_each(row, rows) {
		time = MAX(time, all[*row].at.time);
		json_decimal(json, NULL, time, MILLISECOND_DIGITS);
	}
	json_close(json, ']');
	json_open(json, "weight", '[');
	vector_each(row, rows)
		json_real(json, NULL,
			  is_counted ? all[*row].count
				     : all[*row].weight / (is_time ? MILLISECOND : 1));
	json_close(json, ']');
	json_text(json, "weightType",
		  is_time		   ? "tracing-ms"
		  : !strcmp(unit, "bytes") ? unit
					   : "samples");
	firefox_close_table(json, rows->count);
}

static void write_stacks(struct writer *writer)
{
	const struct timeline_stack *stacks = writer->timeline->stacks.items;
	struct json *json = &writer->json;

	json_open(json, "stackTable", '{');
	FIREFOX_COLUMN(json, "frame", &writer->stacks, own_id(&writer->frames, stacks[*row].frame));
	FIREFOX_COLUMN(json, "prefix", &writer->stacks,
		       stacks[*row].caller ? (int64_t)own_id(&writer->stacks, stacks[*row].caller)
					   : FIREFOX_NULL);
	firefox_close_table(json, writer->stacks.count);
}

static void write_frames(struct writer *writer)
{
	const struct timeline *timeline = writer->timeline;
	const struct timeline_frame *frames = timeline->frames.items;
	struct json *json = &writer->json;
	size_t count = writer->frames.count;

	json_open(json, "frameTable", '{');
	FIREFOX_COLUMN(json, "func", &writer->frames, own_function(writer, &frames[*row]));
	FIREFOX_COLUMN(json, "category", &writer->frames,
		       timeline->functions.items[frames[*row].function].kind);
	FIREFOX_COLUMN(json, "line", &writer->frames,
		       frames[*row].line ? (int64_t)frames[*row].line : FIREFOX_NULL);
	firefox_repeat(json, "address", count, "-1");
	firefox_repeat(json, "inlineDepth", count, "0");
	firefox_repeat(json, "subcategory", count, "0");
	firefox_repeat(json, "nativeSymbol", count, "null");
	firefox_repeat(json, "innerWindowID", count, "null");
	firefox_repeat(json, "column", count, "null");
	firefox_close_table(json, count);
}

static void write_functions(struct writer *writer)
{
	struct json *json = &writer->json;
	size_t count = writer->functions.count;

	json_open(json, "funcTable", '{');
	FIREFOX_COLUMN(json, "name", &writer->functions,
		       writer->timeline->functions.items[row->function].name);
	FIREFOX_COLUMN(json, "resource", &writer->functions,
		       row->library ? (int64_t)own_id(&writer->libraries, row->library) : -1);
	FIREFOX_COLUMN(json, "fileName", &writer->functions,
		       row->file ? (int64_t)row->file : FIREFOX_NULL);
	firefox_repeat(json, "isJS", count, "false");
	firefox_repeat(json, "relevantForJS", count, "false");
	firefox_repeat(json, "lineNumber", count, "null");
	firefox_repeat(json, "columnNumber", count, "null");
	firefox_close_table(json, count);
	json_open(json, "resourceTable", '{');
	FIREFOX_COLUMN(json, "name", &writer->libraries, *row);
	FIREFOX_COLUMN(json, "type", &writer->libraries, LIBRARY_RESOURCE);
	firefox_repeat(json, "lib", writer->libraries.count, "null");
	firefox_repeat(json, "host", writer->libraries.count, "null");
	firefox_close_table(json, writer->libraries.count);
	json_open(json, "nativeSymbols", '{');
	json_empty_array(json, "libIndex");
	json_empty_array(json, "address");
	json_empty_array(json, "name");
	json_empty_array(json, "functionSize");
	firefox_close_table(json, 0);
}

static void write_thread(struct writer *writer, uint32_t id, const id_vector *samples,
			 const struct firefox_markers *markers)
{
	const struct timeline *timeline = writer->timeline;
	const struct lane *lane = &timeline->lanes.items[id];
	AUTO_FREE char *pid = string_format("%lld", (long long)export_pid(timeline, id));
	struct json *json = &writer->json;

	json_open(json, NULL, '{');
	json_text(json, "name", timeline_text(timeline, lane->name));
	json_text(json, "processName", timeline_text(timeline, lane->process_name));
	json_text(json, "processType", "default");
	json_text(json, "pid", pid);
	json_signed(json, "tid", export_tid(timeline, id));
	json_bool(json, "isMainThread", export_pid(timeline, id) == export_tid(timeline, id));
	json_bool(json, "showMarkersInTimeline", true);
	json_unsigned(json, "processStartupTime", 0);
	json_null(json, "processShutdownTime");
	json_unsigned(json, "registerTime", 0);
	json_null(json, "unregisterTime");
	json_empty_array(json, "pausedRanges");
	write_samples(writer, samples);
	write_stacks(writer);
	write_frames(writer);
	write_functions(writer);
	firefox_markers_write(markers, id, json);
	json_close(json, '}');
	intern_table_deinit(&writer->stacks);
	intern_table_deinit(&writer->frames);
	intern_table_deinit(&writer->libraries);
	intern_table_deinit(&writer->functions);
}

/* In the order of enum module_kind. The grey one is the default. */
static void write_categories(struct json *json)
{
	static const char *const categories[MODULE_KIND_COUNT][2] = {
		{ "Other", "grey" }, { "Native", "yellow" }, { "Kernel", "orange" },
		{ "JIT", "green" },  { "Script", "blue" },
	};

	json_open(json, "categories", '[');
	for (size_t i = 0; i < COUNT_OF(categories); i++) {
		json_open(json, NULL, '{');
		json_text(json, "name", categories[i][0]);
		json_text(json, "color", categories[i][1]);
		JSON_TEXTS(json, "subcategories", "Other");
		json_close(json, '}');
	}
	json_close(json, ']');
}

/* The Profiler shows the notes under "Profile Info". */
static void write_notes(const struct timeline *timeline, struct json *json)
{
	json_open(json, "extra", '[');
	vector_each(input, &timeline->inputs) {
		if (!input->notes.count)
			continue;
		json_open(json, NULL, '{');
		json_text(json, "label", timeline_text(timeline, input->name));
		json_open(json, "entries", '[');
		vector_each(note, &input->notes) {
			json_open(json, NULL, '{');
			json_text(json, "label", "Note");
			json_text(json, "format", "string");
			json_text(json, "value", timeline_text(timeline, note->text));
			json_close(json, '}');
		}
		json_close(json, ']');
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void write_meta(struct writer *writer)
{
	const struct timeline *timeline = writer->timeline;
	const struct weighing *first = writer->weighings.items;
	bool has_period =
		first && writer->measure->is_counted && first->count > 0 && first->weight > 0;
	struct json *json = &writer->json;

	json_open(json, "meta", '{');
	json_unsigned(json, "version", GECKO_VERSION);
	json_unsigned(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	json_text(json, "product", export_title(timeline));
	json_text(json, "importedFrom", "Sonde");
	json_real(json, "interval", has_period ? first->weight / first->count / MILLISECOND : 1);
	json_decimal(json, "startTime", export_date(timeline), MILLISECOND_DIGITS);
	if (export_end(timeline)) {
		json_decimal(json, "profilingStartTime", timeline->inputs.items->start,
			     MILLISECOND_DIGITS);
		json_decimal(json, "profilingEndTime", export_end(timeline) + 1,
			     MILLISECOND_DIGITS);
	}
	json_unsigned(json, "processType", 0);
	json_unsigned(json, "stackwalk", 1);
	json_bool(json, "symbolicated", true);
	json_bool(json, "symbolicationNotSupported", true);
	json_bool(json, "usesOnlyOneStackType", true);
	json_bool(json, "sourceCodeIsNotOnSearchfox", true);
	write_categories(json);
	write_notes(timeline, json);
	firefox_markers_describe(timeline, json);
	json_close(json, '}');
}

/* Spans and calls have no samples. Each stack's own time becomes one, at the start. */
static void weigh(struct writer *writer, uint32_t measure)
{
	const struct timeline *timeline = writer->timeline;
	AUTO_FREE uint32_t *threads = NEW_ARRAY(uint32_t, timeline->lanes.count);
	stack_sums sums = { 0 };

	writer->measure = &timeline->measures.items[measure];
	if (writer->measure->kind < MEASURE_SPANS) {
		timeline_weigh(timeline, measure, &writer->weighings);
		return;
	}
	for (uint32_t id = 0; id < timeline->threads.count; id++)
		threads[timeline->threads.items[id].lane] = id;
	timeline_add_up(timeline, measure, false, &sums);
	vector_each(sum, &sums)
		vector_push(&writer->weighings,
			    { { timeline->inputs.items->start, threads[sum->lane], 0 },
			      sum->stack,
			      0,
			      sum->count,
			      sum->weight });
	intern_table_deinit(&sums);
}

void export_firefox(const struct export *export)
{
	struct timeline *timeline = export->timeline;
	struct writer writer = { timeline, .json.out = &export->output->pending };
	CLEANUP(firefox_markers_deinit) struct firefox_markers markers;
	struct json *json = &writer.json;

	firefox_markers_init(&markers, timeline);
	if (export->measure != NO_MEASURE)
		weigh(&writer, export->measure);
	id_vector *samples = EXPORT_LANES(timeline, &writer.weighings);

	json_open(json, NULL, '{');
	write_meta(&writer);
	json_empty_array(json, "libs");
	json_open(json, "threads", '[');
	for (uint32_t lane = 0; lane < timeline->lanes.count; lane++) {
		if (samples[lane].count || firefox_markers_count(&markers, lane))
			write_thread(&writer, lane, &samples[lane], &markers);
		output_drain(export->output);
	}
	json_close(json, ']');
	json_open(json, "shared", '{');
	json_open(json, "stringArray", '[');
	vector_each(text, &timeline->strings.texts)
		json_text(json, NULL, *text);
	json_close(json, ']');
	json_close(json, '}');
	json_close(json, '}');
	export_lanes_destroy(timeline, samples);
	vector_deinit(&writer.weighings);
	vector_deinit(&writer.path);
}
