#include "formats/decoders.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "base/cursor.h"
#include "base/memory.h"
#include "base/text.h"

#define GZIP_MAGIC "\x1f\x8b"
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"
#define ZSTD_SKIPPABLE_MAGIC "\x50\x2a\x4d\x18"
/* For inflateInit2(): the largest window, with a gzip header. */
#define GZIP_WINDOW (MAX_WBITS + 16)
#define LAYER_LIMIT 4
#define UTF16_SAMPLE 16
#define LONGEST_CHARACTER 4
#define HIGH_SURROGATE 0xd800U
#define LOW_SURROGATE 0xdc00U
#define SURROGATE_COUNT 0x400U
#define FIRST_PAIRED 0x10000U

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

struct utf16 {
	bool is_swapped;
	struct buffer text;
};

/* iconv would need modules that the portable binary cannot load. */
static ssize_t read_utf16(void *state, struct input *source, char *into, size_t room)
{
	struct utf16 *utf16 = state;
	struct span wide = input_peek(source, LONGEST_CHARACTER);
	struct cursor units = { wide.data, wide.size, .is_swapped = utf16->is_swapped };

	utf16->text.size = 0;
	while (units.left && utf16->text.size + LONGEST_CHARACTER <= room &&
	       (units.left >= LONGEST_CHARACTER || source->has_ended)) {
		uint32_t point = cursor_u16(&units);
		struct cursor after = units;
		uint32_t low = cursor_u16(&after) - LOW_SURROGATE;

		if (point - HIGH_SURROGATE < SURROGATE_COUNT && low < SURROGATE_COUNT) {
			point = FIRST_PAIRED + (point - HIGH_SURROGATE) * SURROGATE_COUNT + low;
			units = after;
		}
		text_append_code_point(
			&utf16->text,
			units.failed || point - HIGH_SURROGATE < 2 * SURROGATE_COUNT ? '?' : point);
	}
	input_skip(source, wide.size - units.left);
	memcpy(into, buffer_text(&utf16->text), utf16->text.size);
	return wide.size || !source->failure ? (ssize_t)utf16->text.size : fail(source);
}

static void destroy_utf16(void *state)
{
	buffer_deinit(&((struct utf16 *)state)->text);
	free(state);
}

/* By its mark, or because it starts with ASCII characters that each have a zero byte. */
static bool is_utf16(struct span bytes, bool *is_swapped)
{
	size_t zeroes[2] = { 0, 0 };

	*is_swapped = starts_with(bytes, "\xfe\xff");
	if (*is_swapped || starts_with(bytes, "\xff\xfe"))
		return true;
	for (size_t i = 0; i < MIN(bytes.size, UTF16_SAMPLE); i++)
		zeroes[i % 2] += !bytes.data[i];
	*is_swapped = !zeroes[1];
	return !zeroes[0] != !zeroes[1] &&
	       zeroes[0] + zeroes[1] >= MIN(bytes.size, UTF16_SAMPLE) / 2;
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
	bool is_swapped;

	for (int layers = 1; add_decompressor(input); layers++) {
		if (layers > LAYER_LIMIT) {
			input_refuse(
				input,
				"is compressed in over 4 layers; if you trust it, unpack it first");
			return;
		}
	}
	if (is_utf16(input_peek(input, UTF16_SAMPLE), &is_swapped)) {
		struct utf16 *utf16 = NEW(struct utf16);

		utf16->is_swapped = is_swapped;
		input_decode(input, &utf16_decoder, utf16);
	}
}
