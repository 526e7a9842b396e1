#include "formats/pprof/reader.h"

#include <inttypes.h>
#include <limits.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/message.h"
#include "formats/named_frames.h"
#include "formats/pprof/fields.h"
#include "model/stack_builder.h"
#include "recording/format.h"

/* A mapping or a function is parsed again at each use. Real ones hold a few numbers. */
#define LARGEST_SHARED_MESSAGE 256

struct field {
	uint64_t number;
	enum wire_type type;
	uint64_t value;
	struct cursor bytes;
};

typedef VECTOR(struct cursor) message_vector;
typedef VECTOR(uint64_t) number_vector;

struct reader {
	const struct import *import;
	struct profile *profile;
	message_vector parts[PROFILE_STRING + 1]; /* by their field's number */
	struct map by_id[PROFILE_FUNCTION + 1];	  /* to an item of `parts` */
	struct map locations;	 /* by id; the values are location ids, not pointers */
	struct map texts;	 /* string ids plus 1, by their index */
	id_vector value_indexes; /* each event's place among a sample's values */
	label_vector labels;
	uint64_t overlabelled_samples;
	bool first_value_counts_samples;
};

static bool next_field(struct cursor *message, struct field *field)
{
	if (!message->left)
		return false;
	uint64_t tag = cursor_uleb(message);

	*field = (struct field){ .number = tag >> 3, .type = tag & 7 };
	if (field->type == WIRE_NUMBER)
		field->value = cursor_uleb(message);
	else if (field->type == WIRE_BYTES)
		field->bytes = cursor_slice(message, cursor_uleb(message));
	else if (field->type == WIRE_64_BITS || field->type == WIRE_32_BITS)
		field->value = cursor_unsigned(message, field->type == WIRE_64_BITS ? 8 : 4);
	else
		cursor_fail(message);
	return !message->failed;
}

bool pprof_detect(struct span start)
{
	struct cursor message = cursor_at(start, 0);
	struct field field;
	int sound = 0;

	/* These first bytes of the file may end inside a field. */
	for (; next_field(&message, &field); sound++) {
		if (!field.number || field.number > PROFILE_LAST ||
		    (field.number <= PROFILE_STRING && field.type != WIRE_BYTES))
			return false;
	}
	return sound > 0;
}

static uint64_t number_in(struct cursor message, uint64_t number)
{
	uint64_t value = 0;

	for (struct field field; next_field(&message, &field);)
		value = field.number == number ? field.value : value;
	return value;
}

/* A repeated number comes one to a field, or packed. */
static void numbers_in(struct cursor message, uint64_t number, number_vector *values)
{
	values->count = 0;
	for (struct field field; next_field(&message, &field);) {
		if (field.number == number && field.type == WIRE_NUMBER)
			vector_push(values, field.value);
		while (field.number == number && field.bytes.left)
			vector_push(values, cursor_uleb(&field.bytes));
	}
}

static struct line text_in(const struct reader *reader, struct cursor message, uint64_t number)
{
	const message_vector *strings = &reader->parts[PROFILE_STRING];
	uint64_t index = number_in(message, number);

	return index < strings->count ? (struct line){ (const char *)strings->items[index].next,
						       strings->items[index].left }
				      : (struct line){ "", 0 };
}

static string_id intern_text_in(struct reader *reader, struct cursor message, uint64_t number)
{
	uint64_t index = number_in(message, number);
	uintptr_t known = (uintptr_t)map_get(&reader->texts, index);

	if (!known) {
		known = intern_line(reader->profile, text_in(reader, message, number)) + 1UL;
		map_put(&reader->texts, index, (void *)known);
	}
	return (string_id)(known - 1);
}

static struct cursor part_with_id(const struct reader *reader, int kind, uint64_t id)
{
	const struct cursor *part = map_get(&reader->by_id[kind], id);

	return part && (kind == PROFILE_LOCATION || part->left <= LARGEST_SHARED_MESSAGE)
		       ? *part
		       : (struct cursor){ 0 };
}

static location_id convert_location(struct reader *reader, uint64_t id)
{
	struct profile *profile = reader->profile;
	struct cursor location = part_with_id(reader, PROFILE_LOCATION, id);
	struct cursor mapping =
		part_with_id(reader, PROFILE_MAPPING, number_in(location, LOCATION_MAPPING));
	struct line path = text_in(reader, mapping, MAPPING_FILE);
	uint64_t offset = number_in(location, LOCATION_ADDRESS) -
			  number_in(mapping, MAPPING_START) + number_in(mapping, MAPPING_OFFSET);
	struct module module = { .path = intern_text_in(reader, mapping, MAPPING_FILE),
				 .kind = kind_of_library(
					 line_part(path, 0, MIN(path.size, PATH_MAX))),
				 .addressing = ADDRESS_FILE_OFFSET };
	LOCAL_VECTOR(struct source_frame, frames);

	for (struct field field; next_field(&location, &field);) {
		struct cursor function = part_with_id(reader, PROFILE_FUNCTION,
						      number_in(field.bytes, LINE_FUNCTION));

		if (field.number == LOCATION_LINE && frames.count < RECORDING_INLINE_LIMIT)
			vector_push(&frames,
				    { .function = intern_text_in(reader, function, FUNCTION_NAME),
				      .file = intern_text_in(reader, function, FUNCTION_FILE),
				      .line = (uint32_t)number_in(field.bytes, LINE_NUMBER) });
	}
	/* Many writers give no addresses, so a named location is known by its id. */
	if (frames.count) {
		module.addressing = ADDRESS_OPAQUE;
		offset = id << 32;
	}
	module.build_id = intern_text_in(reader, mapping, MAPPING_BUILD_ID);
	location_id converted = profile_intern_location(
		profile, profile_intern_module(profile, module), offset, offset);

	if (frames.count)
		profile_name_location(profile, converted, offset, frames.items, frames.count);
	return converted;
}

static location_id locate(struct reader *reader, uint64_t id)
{
	uintptr_t known = (uintptr_t)map_get(&reader->locations, id);

	if (!known) {
		known = convert_location(reader, id);
		map_put(&reader->locations, id, (void *)known);
	}
	return (location_id)known;
}

static void add_event(struct reader *reader, uint32_t value_index)
{
	struct cursor type = reader->parts[PROFILE_TYPE].items[value_index];

	vector_push(&reader->value_indexes, value_index);
	vector_push(&reader->profile->events, { .name = intern_text_in(reader, type, TYPE_NAME),
						.unit = intern_text_in(reader, type, TYPE_UNIT) });
}

/* pprof shows default_sample_type, or else the last type. It becomes the first event. */
static void add_events(struct reader *reader, uint64_t default_name)
{
	const message_vector *types = &reader->parts[PROFILE_TYPE];
	uint32_t count = (uint32_t)MIN(types->count, RECORDING_EVENT_LIMIT);
	uint32_t first = count - 1;

	for (uint32_t i = 0; default_name && i < count; i++)
		first = number_in(types->items[i], TYPE_NAME) == default_name ? i : first;
	reader->first_value_counts_samples =
		count == 2 && line_is(text_in(reader, types->items[0], TYPE_NAME), "samples");
	add_event(reader, reader->first_value_counts_samples ? 1 : first);
	for (uint32_t i = 0; !reader->first_value_counts_samples && i < count; i++) {
		if (i != first)
			add_event(reader, i);
	}
}

/* The period is of one kind of value, which need not be among the profile's. */
static void set_period(struct reader *reader, struct cursor whole)
{
	uint64_t period = number_in(whole, PROFILE_PERIOD);
	struct cursor type = { 0 };

	for (struct field field; next_field(&whole, &field);) {
		if (field.number == PROFILE_PERIOD_TYPE)
			type = field.bytes;
	}
	string_id name = intern_text_in(reader, type, TYPE_NAME);

	vector_each(event, &reader->profile->events)
		event->period = event->name == name ? period : 0;
}

static label_set_id convert_labels(struct reader *reader, struct cursor sample)
{
	for (struct field field; next_field(&sample, &field);) {
		if (field.number != SAMPLE_LABEL)
			continue;
		struct label label = { .key = intern_text_in(reader, field.bytes, LABEL_KEY),
				       .text = intern_text_in(reader, field.bytes, LABEL_TEXT) };

		if (!label.text) {
			label.number = (int64_t)number_in(field.bytes, LABEL_NUMBER);
			label.unit = intern_text_in(reader, field.bytes, LABEL_UNIT);
		}
		/* pprof's own reader ignores a label that has no value. */
		if (label.text || label.number || label.unit)
			vector_push(&reader->labels, label);
	}
	if (reader->labels.count > MOST_LABELS_IN_A_SET) {
		reader->labels.count = MOST_LABELS_IN_A_SET;
		reader->overlabelled_samples++;
	}
	return profile_intern_labels(reader->profile, &reader->labels);
}

static void add_samples(struct reader *reader)
{
	CLEANUP(stack_builder_deinit) struct stack_builder stack = { 0 };
	CLEANUP(free_pointer_at) number_vector numbers = { 0 };
	uint64_t negative = 0;

	vector_each(message, &reader->parts[PROFILE_SAMPLE]) {
		numbers_in(*message, SAMPLE_LOCATION, &numbers);
		vector_each(id, &numbers)
			vector_push(&stack.locations, locate(reader, *id));
		struct sample sample = { .stack = stack_builder_finish(&stack, reader->profile),
					 .labels = convert_labels(reader, *message) };

		numbers_in(*message, SAMPLE_VALUE, &numbers);
		/* The first event may have any value index. The others follow in order. */
		for (; sample.event < MIN(reader->value_indexes.count, numbers.count + 1);
		     sample.event++) {
			uint32_t value_index = reader->value_indexes.items[sample.event];

			sample.period = vector_at_or_zero(&numbers, value_index);
			sample.count = reader->first_value_counts_samples && numbers.count
					       ? numbers.items[0]
					       : sample.period;
			if ((int64_t)(sample.period | sample.count) < 0)
				negative++;
			else if (sample.count)
				reader->import->sink.accept(reader->import->sink.context, &sample);
		}
	}
	if (negative)
		message("%s has %" PRIu64 " negative values, which are left out; compare two "
			"profiles with `sonde diff`",
			reader->import->input->name, negative);
	if (reader->overlabelled_samples)
		message("%s has more than %d labels on %" PRIu64
			" of its samples; the rest of those labels are left out",
			reader->import->input->name, MOST_LABELS_IN_A_SET,
			reader->overlabelled_samples);
}

static struct error *read_profile(struct reader *reader, struct cursor whole)
{
	struct cursor rest = whole;
	uint64_t memory = 0;

	for (struct field field; next_field(&rest, &field);) {
		if (!input_may_take(reader->import->input, memory += sizeof(field.bytes)))
			return import_check_limits(reader->import->input);
		if (field.number < COUNT_OF(reader->parts) && field.type == WIRE_BYTES)
			vector_push(&reader->parts[field.number], field.bytes);
	}
	/* The string table comes last, so a truncated file is of no use. */
	if (rest.failed || !reader->parts[PROFILE_TYPE].count ||
	    !reader->parts[PROFILE_STRING].count)
		return error_create("%s starts like a pprof profile, but is damaged or cut short; "
				    "copy it again",
				    reader->import->input->name);
	for (int kind = PROFILE_MAPPING; kind <= PROFILE_FUNCTION; kind++) {
		vector_each(part, &reader->parts[kind])
			map_put(&reader->by_id[kind], number_in(*part, ID_FIELD), part);
	}
	reader->profile->has_only_sums = true;
	reader->profile->clock_offset = (int64_t)number_in(whole, PROFILE_TIME);
	reader->profile->end_time = number_in(whole, PROFILE_DURATION);
	add_events(reader, number_in(whole, PROFILE_DEFAULT_TYPE));
	set_period(reader, whole);
	add_samples(reader);
	return NULL;
}

struct error *pprof_read(const struct import *import)
{
	struct reader reader = { .import = import, .profile = import->profile };
	struct error *error = read_profile(&reader, cursor_at(input_whole(import->input), 0));

	for (size_t i = 0; i < COUNT_OF(reader.parts); i++)
		vector_deinit(&reader.parts[i]);
	for (size_t i = 0; i < COUNT_OF(reader.by_id); i++)
		map_deinit(&reader.by_id[i]);
	map_deinit(&reader.locations);
	map_deinit(&reader.texts);
	vector_deinit(&reader.value_indexes);
	vector_deinit(&reader.labels);
	return error;
}
