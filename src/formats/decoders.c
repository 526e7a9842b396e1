#include "formats/decoders.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "base/memory.h"

#define GZIP_MAGIC "\x1f\x8b"
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"
#define ZSTD_SKIPPABLE_MAGIC "\x50\x2a\x4d\x18"
/* For inflateInit2(): the largest window, with a gzip header. */
#define GZIP_WINDOW (MAX_WBITS + 16)
#define LAYER_LIMIT 4
#define UTF16_SAMPLE 16

static bool starts_with(struct span bytes, const char *magic)
{
	return bytes.size >= strlen(magic) && !memcmp(bytes.data, magic, strlen(magic));
}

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
		if (gzip->status == Z_STREAM_END && !starts_with(packed, GZIP_MAGIC))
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

static ssize_t read_utf16(void *state, struct input *source, char *into, size_t room)
{
	const size_t longest_character = 4;
	struct span wide = input_peek(source, longest_character);
	char *next = (char *)wide.data;
	size_t left = wide.size;
	size_t room_left = room;

	iconv(state, &next, &left, &into, &room_left);
	input_skip(source, wide.size - left);
	if (room_left < room || !wide.size)
		return (ssize_t)(room - room_left);
	/* Half of a surrogate pair. */
	input_skip(source, MIN(wide.size, sizeof(uint16_t)));
	*into = '?';
	return 1;
}

static void destroy_utf16(void *state)
{
	iconv_close(state);
}

/* By its mark, or because it starts with ASCII characters that each have a zero byte. */
static const char *utf16_order(struct span bytes)
{
	size_t zeroes[2] = { 0, 0 };

	if (starts_with(bytes, "\xff\xfe") || starts_with(bytes, "\xfe\xff"))
		return bytes.data[0] == 0xff ? "UTF-16LE" : "UTF-16BE";
	for (size_t i = 0; i < MIN(bytes.size, UTF16_SAMPLE); i++)
		zeroes[i % 2] += !bytes.data[i];
	if (!zeroes[0] == !zeroes[1] || zeroes[0] + zeroes[1] < MIN(bytes.size, UTF16_SAMPLE) / 2)
		return NULL;
	return zeroes[1] ? "UTF-16LE" : "UTF-16BE";
}

static bool add_decompressor(struct input *input)
{
	static const struct input_decoder gzip_decoder = { read_gzip, destroy_gzip };
	static const struct input_decoder zstd_decoder = { read_zstd, destroy_zstd };
	struct span start = input_peek(input, strlen(ZSTD_MAGIC));

	if (starts_with(start, GZIP_MAGIC)) {
		struct gzip *gzip = NEW(struct gzip);

		gzip->status = inflateInit2(&gzip->stream, GZIP_WINDOW);
		input_decode(input, &gzip_decoder, gzip);
		return true;
	}
	/* pzstd starts with a frame that is to be skipped. */
	if (!starts_with(start, ZSTD_MAGIC) && !starts_with(start, ZSTD_SKIPPABLE_MAGIC))
		return false;
	struct zstd *zstd = NEW(struct zstd);

	zstd->stream = ZSTD_createDStream();
	input_decode(input, &zstd_decoder, zstd);
	return true;
}

void decoders_apply(struct input *input)
{
	static const struct input_decoder utf16_decoder = { read_utf16, destroy_utf16 };

	for (int layers = 0; layers < LAYER_LIMIT && add_decompressor(input);)
		layers++;
	const char *order = utf16_order(input_peek(input, UTF16_SAMPLE));
	iconv_t converter = order ? iconv_open("UTF-8", order) : (iconv_t)-1;

	if (converter != (iconv_t)-1)
		input_decode(input, &utf16_decoder, converter);
}
