/* pprof has no time axis. Each measure becomes a sample type, and each thread a set of labels. */
#include "formats/pprof/writer.h"

#include <math.h>
#include <zlib.h>

#include "base/text.h"
#include "formats/export/export.h"
#include "formats/pprof/fields.h"
#include "model/timeline/weights.h"

#define GZIP_WINDOW (MAX_WBITS + 16)
#define MEMORY_LEVEL 8

struct writer {
	const struct timeline *timeline;
	struct pprof_style style;
	struct buffer out;
	struct strings strings;
	INTERN_TABLE(uint32_t) frames;	   /* the timeline's, by the profile's id minus 1 */
	INTERN_TABLE(string_id) libraries; /* the same, for mappings */
	id_vector measures; /* in the order of the types, after the count if there is one */
	bool has_count;
	size_t sample_count;
};

static string_id own_string(struct writer *writer, string_id id)
{
	return strings_intern(&writer->strings, timeline_text(writer->timeline, id));
}

/* A message of two strings, as a type and a label both are. */
static void put_pair(struct writer *writer, struct buffer *out, unsigned field, const char *first,
		     const char *second)
{
	LOCAL_BUFFER(pair);

	protobuf_put_number(&pair, TYPE_NAME, strings_intern(&writer->strings, first));
	protobuf_put_number(&pair, TYPE_UNIT, strings_intern(&writer->strings, second));
	protobuf_put_part(out, field, &pair);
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

/* The chosen measure is the last sample type, since that is pprof's default. */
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
	protobuf_put_number(&writer->out, PROFILE_DEFAULT_TYPE,
			    own_string(writer, timeline->measures.items[chosen].name));
}

static void put_thread_labels(struct writer *writer, struct buffer *sample, const struct lane *lane)
{
	const char *name = timeline_text(writer->timeline, lane->name);

	if (!writer->style.labels || (lane->tid <= 0 && !strcmp(name, "[unknown]")))
		return;
	AUTO_FREE char *pid = string_format("%d", lane->pid);
	AUTO_FREE char *tid = string_format("%d", lane->tid);

	put_pair(writer, sample, SAMPLE_LABEL, "thread", name);
	if (lane->pid > 0 && writer->style.labels == PPROF_THREAD_IDS)
		put_pair(writer, sample, SAMPLE_LABEL, "pid", pid);
	if (lane->tid > 0 && writer->style.labels == PPROF_THREAD_IDS)
		put_pair(writer, sample, SAMPLE_LABEL, "tid", tid);
}

static void put_labels(struct writer *writer, struct buffer *sample, label_set_id set)
{
	LOCAL_BUFFER(part);

	while (set) {
		const struct label *label = &writer->timeline->label_sets.items[set];

		protobuf_put_number(&part, LABEL_KEY, own_string(writer, label->key));
		if (label->text) {
			protobuf_put_number(&part, LABEL_TEXT, own_string(writer, label->text));
		} else {
			protobuf_put_number(&part, LABEL_NUMBER, (uint64_t)label->number);
			protobuf_put_number(&part, LABEL_UNIT, own_string(writer, label->unit));
		}
		protobuf_put_part(sample, SAMPLE_LABEL, &part);
		set = label->rest;
	}
}

static void append_stack(struct writer *writer, uint32_t stack, struct buffer *numbers)
{
	const struct timeline_stack *stacks = writer->timeline->stacks.items;

	for (size_t left = writer->style.most_frames ? writer->style.most_frames : SIZE_MAX;
	     stack && left; left--) {
		buffer_append_uleb(numbers, intern_table_add(&writer->frames, &stacks[stack].frame,
							     sizeof(uint32_t)) +
						    1);
		stack = stacks[stack].caller;
	}
}

static void put_samples(struct writer *writer, const uint32_t *measure)
{
	bool is_chosen = measure == &vector_last(&writer->measures);
	stack_sums sums = { 0 };
	LOCAL_BUFFER(sample);
	LOCAL_BUFFER(numbers);

	timeline_add_up(writer->timeline, *measure, writer->style.labels != PPROF_NO_LABELS, &sums);
	writer->sample_count += sums.count;
	vector_each(sum, &sums) {
		append_stack(writer, sum->stack, &numbers);
		protobuf_put_part(&sample, SAMPLE_LOCATION, &numbers);
		if (writer->has_count)
			buffer_append_uleb(&numbers, is_chosen ? (uint64_t)llround(sum->count) : 0);
		vector_each(each, &writer->measures)
			buffer_append_uleb(&numbers,
					   each == measure ? (uint64_t)llround(sum->weight) : 0);
		protobuf_put_part(&sample, SAMPLE_VALUE, &numbers);
		put_thread_labels(writer, &sample, &writer->timeline->lanes.items[sum->lane]);
		put_labels(writer, &sample, sum->labels);
		protobuf_put_part(&writer->out, PROFILE_SAMPLE, &sample);
	}
	intern_table_deinit(&sums);
}

/* Returns the mapping's id, or 0 for no library. Parca wants the ids to count from 1, in the order
 * of the table. The flags tell pprof not to look for the binary. */
static uint32_t put_mapping(struct writer *writer, string_id library)
{
	size_t known = writer->libraries.count;
	uint32_t id =
		library ? intern_table_add(&writer->libraries, &library, sizeof(library)) + 1 : 0;
	LOCAL_BUFFER(mapping);

	if (id <= known)
		return id;
	protobuf_put_number(&mapping, ID_FIELD, id);
	protobuf_put_number(&mapping, MAPPING_FILE, own_string(writer, library));
	for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINED; flag++)
		protobuf_put_number(&mapping, flag, true);
	protobuf_put_part(&writer->out, PROFILE_MAPPING, &mapping);
	return id;
}

/* pprof takes the first mapping for the program's own. 0 if there is none. */
static string_id find_program(const struct writer *writer)
{
	const struct timeline *timeline = writer->timeline;

	vector_each(id, &writer->frames) {
		const struct timeline_frame *frame = &timeline->frames.items[*id];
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
	LOCAL_BUFFER(part);
	LOCAL_BUFFER(line);

	put_mapping(writer, find_program(writer));
	for (uint32_t id = 1; id <= writer->frames.count; id++) {
		const struct timeline_frame *frame =
			&timeline->frames.items[writer->frames.items[id - 1]];

		protobuf_put_number(&part, ID_FIELD, id);
		protobuf_put_number(
			&part, FUNCTION_NAME,
			own_string(writer, timeline->functions.items[frame->function].name));
		protobuf_put_number(&part, FUNCTION_FILE, own_string(writer, frame->file));
		protobuf_put_part(&writer->out, PROFILE_FUNCTION, &part);
		protobuf_put_number(&line, LINE_FUNCTION, id);
		protobuf_put_number(&line, LINE_NUMBER, frame->line);
		protobuf_put_number(&part, ID_FIELD, id);
		protobuf_put_number(&part, LOCATION_MAPPING, put_mapping(writer, frame->library));
		protobuf_put_part(&part, LOCATION_LINE, &line);
		protobuf_put_part(&writer->out, PROFILE_LOCATION, &part);
	}
}

static uint64_t period_of_one(const struct timeline *timeline, const struct timeline_sample *sample)
{
	double count = timeline_amount(timeline, sample, sample->count);

	return count > 1 ? (uint64_t)((double)sample->period / count) : sample->period;
}

static void put_metadata(struct writer *writer, uint32_t chosen)
{
	const struct timeline *timeline = writer->timeline;
	const struct timeline_input *first = timeline->inputs.items;

	protobuf_put_number(&writer->out, PROFILE_TIME,
			    export_date(timeline) ? export_date(timeline) + first->start : 0);
	protobuf_put_number(&writer->out, PROFILE_DURATION, export_end(timeline) - first->start);
	if (timeline->measures.items[chosen].period)
		protobuf_put_number(&writer->out, PROFILE_PERIOD,
				    timeline->measures.items[chosen].period);
	vector_each(sample, &timeline->samples) {
		if (sample->measure != chosen || !timeline->measures.items[chosen].is_counted)
			continue;
		protobuf_put_number(&writer->out, PROFILE_PERIOD, period_of_one(timeline, sample));
		break;
	}
	vector_each(input, &timeline->inputs) {
		for (size_t i = 0; i < input->notes.count; i++)
			protobuf_put_number(&writer->out, PROFILE_COMMENT,
					    own_string(writer, input->notes.items[i].text));
	}
}

static void append_gzip(const struct buffer *plain, struct buffer *out)
{
	const uInt step = 64 * KIB;
	z_stream stream = { .next_in = (Bytef *)plain->data };
	size_t left = plain->size;

	deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
		     Z_DEFAULT_STRATEGY);
	for (int result = Z_OK; result == Z_OK;) {
		uInt fed = stream.avail_in = (uInt)MIN(left, step);

		stream.next_out = (Bytef *)buffer_room(out, step);
		stream.avail_out = step;
		result = deflate(&stream, fed == left ? Z_FINISH : Z_NO_FLUSH);
		left -= fed - stream.avail_in;
		out->size += step - stream.avail_out;
	}
	deflateEnd(&stream);
}

struct pprof_size pprof_encode(const struct timeline *timeline, struct pprof_style style,
			       struct buffer *out)
{
	struct writer writer = { timeline, .style = style };

	strings_init(&writer.strings);
	put_types(&writer, style.measure);
	vector_each(measure, &writer.measures)
		put_samples(&writer, measure);
	put_frames(&writer);
	put_metadata(&writer, style.measure);
	vector_each(text, &writer.strings.texts)
		protobuf_put_text(&writer.out, PROFILE_STRING, *text);
	struct pprof_size size = { writer.sample_count, writer.out.size };

	if (!style.limit.bytes || pprof_size_is_within(size, style.limit))
		append_gzip(&writer.out, out);
	buffer_deinit(&writer.out);
	strings_deinit(&writer.strings);
	intern_table_deinit(&writer.frames);
	intern_table_deinit(&writer.libraries);
	vector_deinit(&writer.measures);
	return size;
}

void export_pprof(const struct export *export)
{
	pprof_encode(export->timeline,
		     (struct pprof_style){ .measure = export->measure, .labels = PPROF_THREAD_IDS },
		     &export->output->pending);
}
