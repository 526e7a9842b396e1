/* trace-cmd.dat.v6(5) describes the layout. */
#include "formats/perf_data/tracing_data.h"

#define MAGIC "\x17\x08\x44tracing"
#define ID_LINE "\nID: "

static struct cursor take_file(struct cursor *data)
{
	return cursor_slice(data, cursor_u64(data));
}

static void add_format(struct perf_metadata *metadata, struct cursor file)
{
	struct profile *profile = metadata->profile;

	if (!file.left)
		return;
	string_id format = strings_intern_sized(&profile->strings, (const char *)file.next,
						strnlen((const char *)file.next, file.left));
	const char *id_line = strstr(profile_text(profile, format), ID_LINE);
	uint64_t id = id_line ? strtoull(id_line + strlen(ID_LINE), NULL, 10) : 0;

	for (size_t i = 0; id_line && i < metadata->attributes.count; i++) {
		const struct perf_event_attr *attributes = &metadata->attributes.items[i];

		if (attributes->type == PERF_TYPE_TRACEPOINT && attributes->config == id)
			profile->events.items[i].format = format;
	}
}

static void read_formats(struct perf_metadata *metadata, struct cursor *data)
{
	for (uint32_t count = cursor_u32(data); count && !data->failed; count--)
		add_format(metadata, take_file(data));
}

void tracing_data_read(struct perf_metadata *metadata, struct cursor data)
{
	const uint8_t *magic = cursor_bytes(&data, strlen(MAGIC));

	if (!magic || memcmp(magic, MAGIC, strlen(MAGIC)) != 0)
		return;
	cursor_string(&data); /* the version */
	metadata->profile->has_big_endian_records = data.is_swapped = cursor_u8(&data);
	metadata->profile->has_32_bit_records = cursor_u8(&data) == sizeof(uint32_t);
	cursor_u32(&data);	      /* the page size */
	for (int i = 0; i < 2; i++) { /* header_page and header_event */
		cursor_string(&data);
		take_file(&data);
	}
	read_formats(metadata, &data); /* ftrace's own */
	for (uint32_t systems = cursor_u32(&data); systems && !data.failed; systems--) {
		cursor_string(&data);
		read_formats(metadata, &data);
	}
	cursor_bytes(&data, cursor_u32(&data)); /* kallsyms, which perf leaves empty */
	struct cursor strings = cursor_slice(&data, cursor_u32(&data));

	metadata->printk_formats = (struct span){ strings.next, strings.left };
}
