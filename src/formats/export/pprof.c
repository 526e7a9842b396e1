/* pprof has no time axis. Each measure becomes a type of sample, and each thread a set of labels.
 */
#include <math.h>
#include <zlib.h>

#include "base/text.h"
#include "formats/export/export.h"
#include "formats/pprof_fields.h"
#include "model/timeline_weights.h"

#define GZIP_WINDOW (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

struct writer {
	struct timeline *timeline; /* whose strings are the profile's too */
	struct buffer out;
	id_vector measures; /* in the order of the types, after the count if there is one */
	bool has_count;
};

static void put_number(struct buffer *out, unsigned field, uint64_t value)
{
	buffer_append_uleb(out, field << 3 | WIRE_NUMBER);
	buffer_append_uleb(out, value);
}

/* Empties `part`. */
static void put_part(struct buffer *out, unsigned field, struct buffer *part)
{
	buffer_append_uleb(out, field << 3 | WIRE_BYTES);
	buffer_append_uleb(out, part->size);
	buffer_append(out, buffer_text(part), part->size);
	part->size = 0;
}

/* A message of two strings, as a type and a label both are. */
static void put_pair(struct writer *writer, struct buffer *out, unsigned field, const char *first,
		     const char *second)
{
	LOCAL_BUFFER(pair);

	put_number(&pair, TYPE_NAME, strings_intern(&writer->timeline->strings, first));
	put_number(&pair, TYPE_UNIT, strings_intern(&writer->timeline->strings, second));
	put_part(out, field, &pair);
}

static void put_type(struct writer *writer, unsigned field, uint32_t id)
{
	const struct measure *measure = &writer->timeline->measures.items[id];
	const char *unit = timeline_text(writer->timeline, measure->unit);

	put_pair(writer, &writer->out, field, timeline_text(writer->timeline, measure->name),
		 !strcmp(unit, "ns")		  ? "nanoseconds"
		 : measure->unit == measure->name ? "count"
						  : unit);
}

/* The chosen one is last, since that is what pprof shows where it is not told otherwise. */
static void put_types(struct writer *writer, uint32_t chosen)
{
	const struct timeline *timeline = writer->timeline;

	writer->has_count = timeline->measures.items[chosen].kind == MEASURE_EVENT;
	for (uint32_t id = 0; id < timeline->measures.count; id++) {
		writer->has_count &=
			strcmp(timeline_text(timeline, timeline->measures.items[id].name),
			       SUMMED_EVENT) != 0;
		if (id != chosen)
			vector_push(&writer->measures, id);
	}
	vector_push(&writer->measures, chosen);
	if (writer->has_count)
		put_pair(writer, &writer->out, PROFILE_TYPE, SUMMED_EVENT, "count");
	vector_each(id, &writer->measures)
		put_type(writer, PROFILE_TYPE, *id);
	put_type(writer, PROFILE_PERIOD_TYPE, chosen);
	put_number(&writer->out, PROFILE_DEFAULT_TYPE, timeline->measures.items[chosen].name);
}

static void put_labels(struct writer *writer, struct buffer *sample, const struct lane *lane)
{
	if (lane->tid <= 0 && !strcmp(timeline_text(writer->timeline, lane->name), "[unknown]"))
		return;
	AUTO_FREE char *pid = string_format("%d", lane->pid);
	AUTO_FREE char *tid = string_format("%d", lane->tid);

	put_pair(writer, sample, SAMPLE_LABEL, "thread",
		 timeline_text(writer->timeline, lane->name));
	if (lane->pid > 0)
		put_pair(writer, sample, SAMPLE_LABEL, "pid", pid);
	if (lane->tid > 0)
		put_pair(writer, sample, SAMPLE_LABEL, "tid", tid);
}

static void put_samples(struct writer *writer, const uint32_t *measure)
{
	const struct timeline *timeline = writer->timeline;
	bool is_chosen = measure == &vector_last(&writer->measures);
	stack_sums sums = { 0 };
	LOCAL_BUFFER(sample);
	LOCAL_BUFFER(numbers);

	timeline_add_up(timeline, *measure, &sums);
	vector_each(sum, &sums) {
		for (uint32_t id = sum->stack; id; id = timeline->stacks.items[id].caller)
			buffer_append_uleb(&numbers, timeline->stacks.items[id].frame);
		put_part(&sample, SAMPLE_LOCATION, &numbers);
		if (writer->has_count)
			buffer_append_uleb(&numbers, is_chosen ? (uint64_t)llround(sum->count) : 0);
		vector_each(column, &writer->measures)
			buffer_append_uleb(&numbers,
					   column == measure ? (uint64_t)llround(sum->weight) : 0);
		put_part(&sample, SAMPLE_VALUE, &numbers);
		put_labels(writer, &sample, &timeline->lanes.items[sum->lane]);
		put_part(&writer->out, PROFILE_SAMPLE, &sample);
	}
	table_deinit(&sums);
}

/* Its flags tell pprof not to look for the binary. */
static void put_mapping(struct writer *writer, string_id library)
{
	LOCAL_BUFFER(mapping);

	put_number(&mapping, ID_FIELD, library);
	put_number(&mapping, MAPPING_FILE, library);
	for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINED; flag++)
		put_number(&mapping, flag, true);
	put_part(&writer->out, PROFILE_MAPPING, &mapping);
}

/* pprof takes the first mapping for the program's own. 0 if there is none. */
static string_id find_program(const struct timeline *timeline)
{
	vector_each(frame, &timeline->frames) {
		const char *name = text_base_name(timeline_text(timeline, frame->library));

		if (*name && *name != '[' && !strstr(name, ".so") &&
		    timeline->functions.items[frame->function].kind == MODULE_NATIVE)
			return frame->library;
	}
	return 0;
}

/* A frame becomes a location and a function, both with its id. */
static void put_frames(struct writer *writer)
{
	const struct timeline *timeline = writer->timeline;
	AUTO_FREE bool *has_mapping = NEW_ARRAY(bool, timeline->strings.texts.count);
	LOCAL_BUFFER(part);
	LOCAL_BUFFER(line);
	string_id program = find_program(timeline);

	if (program)
		put_mapping(writer, program);
	has_mapping[program] = true;
	for (uint32_t id = 1; id < timeline->frames.count; id++) {
		const struct timeline_frame *frame = &timeline->frames.items[id];

		if (frame->library && !has_mapping[frame->library])
			put_mapping(writer, frame->library);
		has_mapping[frame->library] = true;
		put_number(&part, ID_FIELD, id);
		put_number(&part, FUNCTION_NAME, timeline->functions.items[frame->function].name);
		put_number(&part, FUNCTION_FILE, frame->file);
		put_part(&writer->out, PROFILE_FUNCTION, &part);
		put_number(&line, LINE_FUNCTION, id);
		put_number(&line, LINE_NUMBER, frame->line);
		put_number(&part, ID_FIELD, id);
		put_number(&part, LOCATION_MAPPING, frame->library);
		put_part(&part, LOCATION_LINE, &line);
		put_part(&writer->out, PROFILE_LOCATION, &part);
	}
}

static void put_facts(struct writer *writer, uint32_t chosen)
{
	const struct timeline *timeline = writer->timeline;
	const struct timeline_input *first = timeline->inputs.items;

	put_number(&writer->out, PROFILE_TIME,
		   export_date(timeline) ? export_date(timeline) + first->start : 0);
	put_number(&writer->out, PROFILE_DURATION, export_end(timeline) - first->start);
	vector_each(sample, &timeline->samples) {
		if (sample->measure != chosen || !timeline->measures.items[chosen].is_counted)
			continue;
		put_number(&writer->out, PROFILE_PERIOD, sample->period);
		break;
	}
	vector_each(input, &timeline->inputs) {
		vector_each(note, &input->notes)
			put_number(&writer->out, PROFILE_COMMENT, note->text);
	}
}

static void write_gzip(const struct buffer *plain, struct output *output)
{
	z_stream stream = { .next_in = (Bytef *)plain->data };
	size_t left = plain->size;

	deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
		     Z_DEFAULT_STRATEGY);
	for (int result = Z_OK; result == Z_OK; output_drain(output)) {
		uInt fed = stream.avail_in = (uInt)MIN(left, MIB);

		stream.next_out = (Bytef *)buffer_room(&output->pending, MIB);
		stream.avail_out = MIB;
		result = deflate(&stream, fed == left ? Z_FINISH : Z_NO_FLUSH);
		left -= fed - stream.avail_in;
		output->pending.size += MIB - stream.avail_out;
	}
	deflateEnd(&stream);
}

void export_pprof(const struct export *export)
{
	struct writer writer = { .timeline = export->timeline };
	LOCAL_BUFFER(part);

	put_types(&writer, export->measure);
	vector_each(measure, &writer.measures)
		put_samples(&writer, measure);
	put_frames(&writer);
	put_facts(&writer, export->measure);
	vector_each(text, &export->timeline->strings.texts) {
		buffer_append_text(&part, *text);
		put_part(&writer.out, PROFILE_STRING, &part);
	}
	write_gzip(&writer.out, export->output);
	buffer_deinit(&writer.out);
	vector_deinit(&writer.measures);
}
