#include "formats/decompress.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "base/memory.h"
#include "base/text.h"

#define GZIP_MAGIC "\x1f\x8b"
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"
#define ZSTD_SKIPPABLE_MAGIC "\x50\x2a\x4d\x18"
/* For inflateInit2(): the largest window, with a gzip header. */
#define GZIP_WINDOW (MAX_WBITS + 16)
#define LAYER_LIMIT 4

static ssize_t fail(const struct input *source)
{
	errno = source->failure ? source->failure : EBADMSG;
	return -1;
}

struct gzip {
	z_stream stream;
	int status;
};

static ssize_t read_gzip(void *state, struct input *source, char *into, size_t room)
{
	struct gzip *gzip = state;

	gzip->stream.next_out = (Bytef *)into;
	gzip->stream.avail_out = (uInt)room;
	while (gzip->stream.avail_out == room) {
		struct span packed = input_peek(source, strlen(GZIP_MAGIC));

		/* Files that were joined with cat follow each other. */
		if (gzip->status == Z_STREAM_END && !span_starts_with(packed, GZIP_MAGIC))
			return 0;
		if (gzip->status == Z_STREAM_END)
			inflateReset(&gzip->stream);
		else if (gzip->status != Z_OK)
			return fail(source);
		gzip->stream.next_in = (Bytef *)packed.data;
		gzip->stream.avail_in = (uInt)packed.size;
		gzip->status = inflate(&gzip->stream, Z_NO_FLUSH);
		input_skip(source, packed.size - gzip->stream.avail_in);
	}
	return (ssize_t)(room - gzip->stream.avail_out);
}

static void destroy_gzip(void *state)
{
	inflateEnd(&((struct gzip *)state)->stream);
	free(state);
}

struct zstd {
	ZSTD_DStream *stream;
	size_t status; /* 0 between frames */
};

static ssize_t read_zstd(void *state, struct input *source, char *into, size_t room)
{
	struct zstd *zstd = state;
	ZSTD_outBuffer out = { into, room, 0 };

	while (!out.pos) {
		struct span packed = input_peek(source, 1);
		ZSTD_inBuffer in = { packed.data, packed.size, 0 };

		if (!packed.size && !zstd->status)
			return 0;
		if (ZSTD_isError(zstd->status))
			return fail(source);
		zstd->status = ZSTD_decompressStream(zstd->stream, &out, &in);
		input_skip(source, in.pos);
		if (!packed.size && !out.pos)
			return fail(source);
	}
	return (ssize_t)out.pos;
}

static void destroy_zstd(void *state)
{
	ZSTD_freeDStream(((struct zstd *)state)->stream);
	free(state);
}

static bool add_decompressor(struct input *input)
{
	static const struct input_decoder gzip_decoder = { read_gzip, destroy_gzip };
	static const struct input_decoder zstd_decoder = { read_zstd, destroy_zstd };
	struct span start = input_peek(input, strlen(ZSTD_MAGIC));

	if (span_starts_with(start, GZIP_MAGIC)) {
		struct gzip *gzip = NEW(struct gzip);

		gzip->status = inflateInit2(&gzip->stream, GZIP_WINDOW);
		input_decode(input, &gzip_decoder, gzip);
		return true;
	}
	/* pzstd starts with a frame that is to be skipped. */
	if (!span_starts_with(start, ZSTD_MAGIC) && !span_starts_with(start, ZSTD_SKIPPABLE_MAGIC))
		return false;
	struct zstd *zstd = NEW(struct zstd);

	zstd->stream = ZSTD_createDStream();
	input_decode(input, &zstd_decoder, zstd);
	return true;
}

void decompress_input(struct input *input)
{
	for (int layers = 1; add_decompressor(input); layers++) {
		if (layers > LAYER_LIMIT) {
			input_refuse(
				input,
				"is compressed in over 4 layers; if you trust it, unpack it first");
			return;
		}
	}
}
