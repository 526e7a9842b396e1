#include "formats/ctf/metadata.h"

#include "base/cursor.h"
#include "base/text_encoding.h"

#define METADATA_MAGIC 0x75d11d57
/* The magic number, the UUID and a checksum; two sizes; three schemes and the version. */
#define SIZES_OFFSET 24
#define PACKET_HEADER_SIZE 37

static struct error *unpack(struct span file, struct buffer *text)
{
	struct cursor rest = cursor_at(file, 0);
	uint32_t magic = cursor_u32(&rest);

	if (magic != METADATA_MAGIC && magic != __builtin_bswap32(METADATA_MAGIC)) {
		buffer_append(text, file.data, file.size);
		text_encoding_decode_buffer(text);
		return memchr(buffer_text(text), 0, MIN(text->size, 2))
			       ? error_create(ENCODING_ADVICE)
			       : NULL;
	}
	for (size_t at = 0; at < file.size;) {
		rest = cursor_at(file, at + SIZES_OFFSET);
		rest.is_swapped = magic != METADATA_MAGIC;
		size_t content = cursor_u32(&rest) / 8;
		size_t whole = cursor_u32(&rest) / 8;

		if (content < PACKET_HEADER_SIZE || content > whole || content > file.size - at)
			return error_create("its packet at byte %zu is damaged or cut short", at);
		buffer_append(text, file.data + at + PACKET_HEADER_SIZE,
			      content - PACKET_HEADER_SIZE);
		at += whole;
	}
	return NULL;
}

struct error *ctf_metadata_init(struct ctf_metadata *metadata, struct span file)
{
	LOCAL_BUFFER(unpacked);

	*metadata = (struct ctf_metadata){ .uuid = "" };
	TRY(unpack(file, &unpacked));
	const char *text = buffer_text(&unpacked);

	if (*text == '\x1e')
		return error_create(
			"it is CTF 2, and Sonde reads CTF 1.8; use babeltrace 2.1 or later");
	TRY(ctf_parse(metadata, text));
	return ctf_resolve(metadata);
}

void ctf_metadata_deinit(struct ctf_metadata *metadata)
{
	vector_each(stream, &metadata->streams)
		map_deinit(&stream->events);
	vector_deinit(&metadata->environment);
	vector_deinit(&metadata->clocks);
	vector_deinit(&metadata->streams);
	vector_deinit(&metadata->events);
	arena_deinit(&metadata->arena);
}

const char *ctf_environment(const struct ctf_metadata *metadata, const char *name)
{
	vector_each(entry, &metadata->environment) {
		if (!strcmp(entry->name, name))
			return entry->value;
	}
	return NULL;
}
