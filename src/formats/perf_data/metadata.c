#include "formats/perf_data/metadata.h"

#include <inttypes.h>

#include "base/text.h"
#include "formats/perf_data/tracing_data.h"
#include "linux/event_names.h"
#include "recording/format.h"
#include "unwind/perf_records.h"

enum feature {
	HEADER_TRACING_DATA = 1,
	HEADER_BUILD_ID,
	HEADER_HOSTNAME,
	HEADER_OSRELEASE,
	HEADER_VERSION,
	HEADER_ARCH,
	HEADER_CPUDESC = 8,
	HEADER_CMDLINE = 11,
	HEADER_EVENT_DESC,
	HEADER_GROUP_DESC = 17,
};

#define BUILD_ID_SIZE 20
#define BUILD_ID_FIELD_SIZE 24
#define MISC_HAS_BUILD_ID_SIZE 0x8000
#define UPDATE_NAME 2
/* The flags are the sixth word of the attributes. */
#define FLAGS_OFFSET 40

void perf_metadata_deinit(struct perf_metadata *metadata)
{
	vector_deinit(&metadata->attributes);
	map_deinit(&metadata->events_by_id);
	map_deinit(&metadata->build_ids);
}

bool perf_take_record(struct cursor *records, struct perf_event_header *header, struct cursor *body)
{
	if (!records->left)
		return false;
	header->type = cursor_u32(records);
	header->misc = cursor_u16(records);
	header->size = cursor_u16(records);
	*body = cursor_slice(records, (uint64_t)header->size - sizeof(*header));
	return !records->failed;
}

/* A big-endian compiler fills bit-fields from the top of each byte. */
static uint8_t reverse_bits(uint8_t byte)
{
	uint8_t reversed = 0;

	for (int bit = 0; bit < 8; bit++)
		reversed = (uint8_t)(reversed << 1 | (byte >> bit & 1));
	return reversed;
}

/* Only what decoding needs. Fields that an older perf lacks read as zeroes. */
static struct perf_event_attr read_attributes(struct cursor cursor)
{
	struct perf_event_attr attributes = { .type = cursor_u32(&cursor) };

	cursor_u32(&cursor);
	attributes.config = cursor_u64(&cursor);
	attributes.sample_period = cursor_u64(&cursor);
	attributes.sample_type = cursor_u64(&cursor);
	attributes.read_format = cursor_u64(&cursor);
	for (size_t i = 0; i < sizeof(uint64_t); i++) {
		uint8_t flags = cursor_u8(&cursor);

		((uint8_t *)&attributes)[FLAGS_OFFSET + i] =
			cursor.is_swapped ? reverse_bits(flags) : flags;
	}
	cursor_bytes(&cursor, offsetof(struct perf_event_attr, branch_sample_type) -
				      offsetof(struct perf_event_attr, wakeup_events));
	attributes.branch_sample_type = cursor_u64(&cursor);
	attributes.sample_regs_user = cursor_u64(&cursor);
	attributes.sample_stack_user = cursor_u32(&cursor);
	return attributes;
}

void perf_metadata_add_event(struct perf_metadata *metadata, struct cursor attributes,
			     struct cursor ids)
{
	struct perf_event_attr event = read_attributes(attributes);
	AUTO_FREE char *name = event_name_of(event.type, event.config);
	struct profile *profile = metadata->profile;

	if (metadata->attributes.count == RECORDING_EVENT_LIMIT)
		return;
	vector_push(&metadata->attributes, event);
	vector_push(&profile->events,
		    { strings_intern(&profile->strings, name), event.freq ? event.sample_freq : 0,
		      event.freq ? 0 : event.sample_period,
		      .stack_limit = event.sample_stack_user });
	while (ids.left)
		map_put(&metadata->events_by_id, cursor_u64(&ids),
			(void *)(uintptr_t)metadata->attributes.count);
}

static void add_build_id(struct perf_metadata *metadata, const struct perf_event_header *header,
			 struct cursor body)
{
	struct strings *strings = &metadata->profile->strings;
	LOCAL_BUFFER(hex);

	cursor_u32(&body); /* the pid of a guest machine */
	const uint8_t *bytes = cursor_bytes(&body, BUILD_ID_FIELD_SIZE);
	const char *path = cursor_string(&body);
	size_t size = BUILD_ID_SIZE;

	if (body.failed)
		return;
	/* An older perf pads a short id with zeroes, and does not say so. */
	if (header->misc & MISC_HAS_BUILD_ID_SIZE)
		size = MIN(bytes[BUILD_ID_SIZE], BUILD_ID_SIZE);
	while (size >= sizeof(uint32_t) &&
	       !memcmp(bytes + size - sizeof(uint32_t), "\0\0\0", sizeof(uint32_t)))
		size -= sizeof(uint32_t);
	text_append_hex(&hex, (struct span){ bytes, size });
	bool is_vmlinux =
		(header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL &&
		strstr(path, "vmlinux");

	map_put(&metadata->build_ids,
		strings_intern(strings, is_vmlinux ? "[kernel.kallsyms]" : path),
		(void *)strings_get(strings, strings_intern(strings, buffer_text(&hex))));
}

const char *perf_metadata_build_id(const struct perf_metadata *metadata, const char *path)
{
	const char *found =
		map_get(&metadata->build_ids, strings_intern(&metadata->profile->strings, path));

	return found ? found : "";
}

bool perf_metadata_is_off_cpu(const struct perf_metadata *metadata, size_t event)
{
	const struct perf_event_attr *attributes = &metadata->attributes.items[event];
	const struct profile *profile = metadata->profile;

	return attributes->type == PERF_TYPE_SOFTWARE &&
	       attributes->config == PERF_COUNT_SW_BPF_OUTPUT &&
	       attributes->sample_type & PERF_SAMPLE_RAW &&
	       text_starts_with(strings_get(&profile->strings, profile->events.items[event].name),
				"offcpu-time");
}

static const char *take_text(struct cursor *contents)
{
	struct cursor padded = cursor_slice(contents, cursor_u32(contents));

	return cursor_string(&padded);
}

static void rename_event(struct perf_metadata *metadata, size_t index, const char *name)
{
	if (index < metadata->attributes.count && *name)
		metadata->profile->events.items[index].name =
			strings_intern(&metadata->profile->strings, name);
}

static void read_event_names(struct perf_metadata *metadata, struct cursor contents)
{
	uint32_t count = cursor_u32(&contents);
	uint32_t attributes_size = cursor_u32(&contents);

	for (uint32_t i = 0; i < count && !contents.failed; i++) {
		cursor_bytes(&contents, attributes_size);
		uint64_t id_count = cursor_u32(&contents);

		rename_event(metadata, i, take_text(&contents));
		cursor_bytes(&contents, id_count * sizeof(uint64_t));
	}
}

/* If one event of a group asks for branch counters, the branches of all its events have them. */
static void read_groups(struct perf_metadata *metadata, struct cursor contents)
{
	struct perf_event_attr *events = metadata->attributes.items;
	size_t end = 0;

	for (uint32_t count = cursor_u32(&contents); count && contents.left; count--) {
		uint64_t counters = 0;

		take_text(&contents);
		size_t leader = cursor_u32(&contents);
		size_t members = cursor_u32(&contents);

		if (leader < end || leader + members > metadata->attributes.count)
			return;
		end = leader + members;
		for (size_t i = leader; i < end; i++)
			counters |= events[i].branch_sample_type & SAMPLE_BRANCH_COUNTERS;
		for (size_t i = leader; i < end; i++)
			events[i].branch_sample_type |= counters;
	}
}

static void read_command_line(struct profile *profile, struct cursor contents)
{
	LOCAL_BUFFER(line);

	for (uint32_t count = cursor_u32(&contents); count && contents.left; count--) {
		const char *word = take_text(&contents);

		if (line.size)
			buffer_append_byte(&line, ' ');
		text_append_shell_word(&line, line.size ? word : text_base_name(word));
	}
	profile_add_metadata(profile, METADATA_TARGET, "%s", buffer_text(&line));
}

void perf_metadata_add_feature(struct perf_metadata *metadata, uint64_t feature,
			       struct cursor contents)
{
	static const char *const features[] = {
		[HEADER_HOSTNAME] = METADATA_HOSTNAME,
		[HEADER_OSRELEASE] = METADATA_KERNEL,
		[HEADER_VERSION] = "perf version",
		[HEADER_ARCH] = METADATA_ARCHITECTURE,
		[HEADER_CPUDESC] = "cpu",
	};
	struct perf_event_header header;
	struct cursor body;

	if (feature < COUNT_OF(features) && features[feature])
		profile_add_metadata(metadata->profile, features[feature], "%s",
				     take_text(&contents));
	else if (feature == HEADER_CMDLINE)
		read_command_line(metadata->profile, contents);
	else if (feature == HEADER_TRACING_DATA)
		tracing_data_read(metadata, contents);
	else if (feature == HEADER_EVENT_DESC)
		read_event_names(metadata, contents);
	else if (feature == HEADER_GROUP_DESC)
		read_groups(metadata, contents);
	while (feature == HEADER_BUILD_ID && perf_take_record(&contents, &header, &body))
		add_build_id(metadata, &header, body);
}

static void name_tracepoint(struct perf_metadata *metadata, struct cursor body)
{
	uint64_t config = cursor_u64(&body);
	const char *name = cursor_string(&body);

	for (size_t i = 0; i < metadata->attributes.count; i++) {
		if (metadata->attributes.items[i].type == PERF_TYPE_TRACEPOINT &&
		    metadata->attributes.items[i].config == config)
			rename_event(metadata, i, name);
	}
}

void perf_metadata_add_record(struct perf_metadata *metadata,
			      const struct perf_event_header *header, struct cursor body)
{
	struct cursor ahead = body;
	uint64_t first_word = cursor_u64(&ahead);

	if (header->type == RECORD_HEADER_ATTR) {
		struct cursor attributes = cursor_slice(
			&body, body.is_swapped ? (uint32_t)first_word : first_word >> 32);

		perf_metadata_add_event(metadata, attributes, body);
	} else if (header->type == RECORD_HEADER_EVENT_TYPE) {
		name_tracepoint(metadata, body);
	} else if (header->type == RECORD_HEADER_BUILD_ID) {
		add_build_id(metadata, header, body);
	} else if (header->type == RECORD_HEADER_FEATURE) {
		perf_metadata_add_feature(metadata, first_word, ahead);
	} else if (header->type == RECORD_EVENT_UPDATE && first_word == UPDATE_NAME) {
		uint16_t event = perf_metadata_event(metadata, cursor_u64(&ahead));

		rename_event(metadata, event, cursor_string(&ahead));
	}
}

static struct error *check_bits(const char *name, const char *field, uint64_t unknown)
{
	if (!unknown)
		return NULL;
	return error_create("%s is damaged, or its samples have a part that this Sonde does not "
			    "know (bit %d of %s); "
			    "use a later Sonde, or give it the output of `perf script`",
			    name, __builtin_ctzll(unknown), field);
}

struct error *perf_metadata_check(const struct perf_metadata *metadata, const char *name)
{
	vector_each(event, &metadata->attributes) {
		TRY(check_bits(name, "sample_type", event->sample_type & ~KNOWN_SAMPLE_TYPES));
		if (event->sample_type & PERF_SAMPLE_READ)
			TRY(check_bits(name, "read_format",
				       event->read_format & ~KNOWN_READ_FORMATS));
		if (event->sample_type & PERF_SAMPLE_BRANCH_STACK)
			TRY(check_bits(name, "branch_sample_type",
				       event->branch_sample_type & ~KNOWN_BRANCH_SAMPLE_TYPES));
	}
	return NULL;
}
