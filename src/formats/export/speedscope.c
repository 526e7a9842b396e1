/*
 * speedscope shows one thread at a time. Each gets a profile of its samples in their order, and one
 * each of its spans and its calls, with their times.
 */
#include "formats/export/export.h"
#include "model/timeline/weights.h"

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

struct writer {
	const struct timeline *timeline;
	struct output *output;
	struct json json;
	weighing_vector weighings;
	id_vector path;
	size_t profile_count;
	size_t heaviest; /* profile, of the chosen measure */
	double heaviest_weight;
};

/* speedscope merges frames by their index, so each is a function here and not a line. */
static void write_frames(struct writer *writer)
{
	const struct timeline *timeline = writer->timeline;
	AUTO_FREE string_id *files = NEW_ARRAY(string_id, timeline->functions.count);
	struct json *json = &writer->json;

	vector_each(frame, &timeline->frames)
		files[frame->function] =
			files[frame->function] ? files[frame->function] : frame->file;
	json_open(json, "shared", '{');
	json_open(json, "frames", '[');
	for (size_t id = 0; id < timeline->functions.count; id++) {
		json_open(json, NULL, '{');
		json_text(json, "name",
			  timeline_text(timeline, timeline->functions.items[id].name));
		if (files[id])
			json_text(json, "file", timeline_text(timeline, files[id]));
		json_close(json, '}');
	}
	json_close(json, ']');
	json_close(json, '}');
}

static uint32_t function_at(const struct timeline *timeline, uint32_t stack)
{
	return timeline->frames.items[timeline->stacks.items[stack].frame].function;
}

static void open_profile(struct writer *writer, const char *type, uint32_t lane,
			 const struct measure *measure)
{
	const struct timeline *timeline = writer->timeline;
	const char *unit = timeline_text(timeline, measure->unit);
	AUTO_FREE char *thread = export_lane_name(timeline, lane);
	AUTO_FREE char *name =
		string_format("%s: %s", thread, timeline_text(timeline, measure->name));

	json_open(&writer->json, NULL, '{');
	json_text(&writer->json, "type", type);
	json_text(&writer->json, "name", name);
	json_text(&writer->json, "unit",
		  !strcmp(unit, "ns")	   ? "nanoseconds"
		  : !strcmp(unit, "bytes") ? unit
					   : "none");
}

/* `weight` is 0 unless the measure is the chosen one. */
static void close_profile(struct writer *writer, double start, double end, double weight)
{
	json_real(&writer->json, "startValue", start);
	json_real(&writer->json, "endValue", end);
	json_close(&writer->json, '}');
	if (weight > writer->heaviest_weight) {
		writer->heaviest = writer->profile_count;
		writer->heaviest_weight = weight;
	}
	writer->profile_count++;
}

static void write_stack(struct writer *writer, uint32_t stack)
{
	writer->path.count = 0;
	for (; stack; stack = writer->timeline->stacks.items[stack].caller)
		vector_push(&writer->path, function_at(writer->timeline, stack));
	json_open(&writer->json, NULL, '[');
	while (writer->path.count)
		json_unsigned(&writer->json, NULL, writer->path.items[--writer->path.count]);
	json_close(&writer->json, ']');
	output_drain(writer->output);
}

static void write_sampled(struct writer *writer, uint32_t measure)
{
	const struct timeline *timeline = writer->timeline;
	struct json *json = &writer->json;

	timeline_weigh(timeline, measure, &writer->weighings);
	id_vector *lanes = EXPORT_LANES(timeline, &writer->weighings);

	for (uint32_t lane = 0; lane < timeline->lanes.count; lane++) {
		double total = 0;

		if (!lanes[lane].count)
			continue;
		open_profile(writer, "sampled", lane, &timeline->measures.items[measure]);
		json_open(json, "samples", '[');
		vector_each(row, &lanes[lane])
			write_stack(writer, writer->weighings.items[*row].stack);
		json_close(json, ']');
		json_open(json, "weights", '[');
		vector_each(row, &lanes[lane]) {
			json_real(json, NULL, writer->weighings.items[*row].weight);
			total += writer->weighings.items[*row].weight;
		}
		json_close(json, ']');
		close_profile(writer, 0, total, total);
	}
	export_lanes_destroy(timeline, lanes);
}

static void write_edge(struct writer *writer, const char *type, const struct timeline_slice *slice,
		       uint64_t *time)
{
	*time = MAX(*time, slice->at.time + (*type == 'C' ? slice->length : 0));
	json_open(&writer->json, NULL, '{');
	json_text(&writer->json, "type", type);
	json_unsigned(&writer->json, "frame", function_at(writer->timeline, slice->stack));
	json_unsigned(&writer->json, "at", *time);
	json_close(&writer->json, '}');
	output_drain(writer->output);
}

static void write_evented(struct writer *writer, uint32_t lane, const id_vector *rows,
			  const struct measure *measure, bool is_chosen)
{
	const struct timeline_slice *slices = writer->timeline->slices.items;
	id_vector *open = &writer->path;
	bool has_profile = false;
	uint64_t time = 0;
	double total = 0;

	vector_each(row, rows) {
		if (timeline_slice_measure(&slices[*row]) != measure->kind)
			continue;
		if (!has_profile) {
			open_profile(writer, "evented", lane, measure);
			json_open(&writer->json, "events", '[');
		}
		has_profile = true;
		while (open->count && slices[vector_last(open)].depth >= slices[*row].depth)
			write_edge(writer, "C", &slices[open->items[--open->count]], &time);
		write_edge(writer, "O", &slices[*row], &time);
		total += open->count ? 0 : (double)slices[*row].length;
		vector_push(open, *row);
	}
	while (open->count)
		write_edge(writer, "C", &slices[open->items[--open->count]], &time);
	if (!has_profile)
		return;
	json_close(&writer->json, ']');
	close_profile(writer, 0, (double)MAX(time, export_end(writer->timeline)),
		      is_chosen ? total : 0);
}

void export_speedscope(const struct export *export)
{
	const struct timeline *timeline = export->timeline;
	const struct measure *chosen = &timeline->measures.items[export->measure];
	struct writer writer = { timeline, export->output, .json.out = &export->output->pending };
	id_vector *slices = EXPORT_LANES(timeline, &timeline->slices);
	struct json *json = &writer.json;

	json_open(json, NULL, '{');
	json_text(json, "$schema", SCHEMA);
	json_text(json, "exporter", "sonde@" SONDE_VERSION);
	json_text(json, "name", export_title(timeline));
	write_frames(&writer);
	json_open(json, "profiles", '[');
	if (chosen->kind < MEASURE_SPANS)
		write_sampled(&writer, export->measure);
	vector_each(measure, &timeline->measures) {
		for (uint32_t lane = 0; lane < timeline->lanes.count; lane++)
			write_evented(&writer, lane, &slices[lane], measure, measure == chosen);
	}
	json_close(json, ']');
	json_unsigned(json, "activeProfileIndex", writer.heaviest);
	json_close(json, '}');
	export_lanes_destroy(timeline, slices);
	vector_deinit(&writer.weighings);
	vector_deinit(&writer.path);
}
