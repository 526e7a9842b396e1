#include "views/html/page.h"

#include <zlib.h>

#include "analysis/timeline/reduction.h"
#include "base/embedded.h"
#include "base/text.h"
#include "views/html/page_data.h"

#define TITLE_MARK "@TITLE@"
#define DATA_MARK "@DATA@"
/* zlib's higher levels take twice as long, and save a twentieth. */
#define COMPRESSION_LEVEL 4
#define DRAIN_EVERY 4096 /* groups of base64 digits */

static void append_base64(struct output *output, struct span bytes)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t i = 0; i < bytes.size; i += 3) {
		size_t size = MIN(bytes.size - i, 3);
		char *four = buffer_room(&output->pending, 4);
		uint32_t bits = 0;

		for (size_t j = 0; j < size; j++)
			bits |= (uint32_t)bytes.data[i + j] << (16 - 8 * j);
		for (size_t j = 0; j < 4; j++)
			four[j] = (char)(j <= size ? digits[bits >> (18 - 6 * j) & 63] : '=');
		output->pending.size += 4;
		if (i % DRAIN_EVERY == 0)
			output_drain(output);
	}
}

/* In base64, no string in the data can end the <script> element that holds it. */
static void append_compressed(struct output *output, const struct buffer *data)
{
	uLongf size = compressBound(data->size);
	AUTO_FREE uint8_t *packed = NEW_ARRAY(uint8_t, size);

	compress2(packed, &size, (const Bytef *)data->data, data->size, COMPRESSION_LEVEL);
	append_base64(output, (struct span){ packed, size });
}

/* Copies the template up to a mark, and gives what follows that. */
static const char *copy_until(struct buffer *out, const char *template, const char *mark)
{
	const char *found = strstr(template, mark);

	buffer_append(out, template, (size_t)(found - template));
	return found + strlen(mark);
}

static string_id choose_title(struct timeline *timeline, const char *wanted)
{
	LOCAL_BUFFER(title);

	if (wanted)
		return timeline_intern(timeline, wanted);
	vector_each(input, &timeline->inputs)
		buffer_format(&title, "%s%s", title.size ? ", " : "",
			      timeline_text(timeline, input->target && timeline->inputs.count == 1
							      ? input->target
							      : input->name));
	return strings_intern(&timeline->strings, buffer_text(&title));
}

struct page_sources page_write(struct timeline *timeline, const struct page_style *style,
			       struct output *output)
{
	string_id title = choose_title(timeline, style->flame.title);
	struct buffer *out = &output->pending;
	LOCAL_BUFFER(data);

	timeline_reduce(timeline, style->limit ? style->limit : PAGE_LIMIT);
	struct page_sources sources = page_data_append_header(&data, timeline, style, title);

	page_data_append_tables(&data, timeline, style);
	const char *rest = copy_until(out, (const char *)embedded_page_html.data, TITLE_MARK);

	text_append_xml(out, timeline_text(timeline, title));
	rest = copy_until(out, rest, DATA_MARK);
	append_compressed(output, &data);
	buffer_append_text(out, rest);
	return sources;
}
