/* Embeds in a page the source lines that its stack frames refer to. */
#include "analysis/annotate/source_files.h"
#include "base/file.h"
#include "base/output_permissions.h"
#include "base/text.h"
#include "base/trust.h"
#include "views/html/page_data.h"

#define LINES_AROUND 3
#define LONGEST_LINE 240

struct source_writer {
	struct json *json;
	int root;
	text_vector shown; /* paths; in the end NULL follows them */
	unsigned withheld;
};

/* `places` are of one file, in order: its id in the high half, and a line in the low one. */
static bool add_lines(struct json *json, const char *path, int fd, const uint64_t *places,
		      size_t count)
{
	CLEANUP(source_files_deinit) source_files files = { 0 };
	uint64_t next = 1;
	bool is_open = false;

	source_files_add(&files, path, fd);
	for (size_t i = 0; i < count; i++) {
		uint64_t line = (uint32_t)places[i];

		for (next = MAX(next, line - MIN(line, LINES_AROUND)); next <= line + LINES_AROUND;
		     next++) {
			AUTO_FREE char *key = string_format("%u", (uint32_t)next);
			LOCAL_BUFFER(text);

			if (!source_files_append_indented(&files, OWN_ROOT, path, (uint32_t)next,
							  &text))
				break;
			if (!is_open)
				json_open(json, path, '{');
			is_open = true;
			text.size = text_prefix_length(buffer_text(&text), LONGEST_LINE);
			json_text(json, key, buffer_text(&text));
		}
	}
	if (is_open)
		json_close(json, '}');
	return is_open;
}

static void add_file(struct source_writer *writer, const char *path, const uint64_t *places,
		     size_t count)
{
	AUTO_CLOSE int fd = source_file_open(writer->root, path);

	if (fd < 0)
		return;
	if (!trust_sudo_user_may_read(fd)) {
		writer->withheld++;
	} else if (add_lines(writer->json, path, fd, places, count)) {
		output_permissions_add_file(fd);
		vector_push(&writer->shown, path);
	}
}

static void add_files(struct source_writer *writer, const struct timeline *timeline)
{
	AUTO_FREE bool *is_used = NEW_ARRAY(bool, timeline->frames.count);
	LOCAL_VECTOR(uint64_t, places);

	vector_each(stack, &timeline->stacks) {
		const struct timeline_frame *frame = &timeline->frames.items[stack->frame];

		if (!is_used[stack->frame] && frame->line &&
		    is_named_as_source(timeline_text(timeline, frame->file)))
			vector_push(&places, (uint64_t)frame->file << 32 | frame->line);
		is_used[stack->frame] = true;
	}
	vector_sort(&places, compare_leading_u64);
	for (size_t first = 0, end; first < places.count; first = end) {
		end = vector_upper_bound(&places, places.items[first] | UINT32_MAX);
		add_file(writer, timeline_text(timeline, (string_id)(places.items[first] >> 32)),
			 places.items + first, end - first);
	}
}

static void add_warnings(struct source_writer *writer, const source_warnings *warnings)
{
	vector_each(warning, warnings) {
		LOCAL_BUFFER(path);

		text_append_printable(&path, warning->path);
		if (text_is_any(buffer_text(&path), writer->shown.items))
			json_text(writer->json, buffer_text(&path), warning->text);
	}
}

struct page_sources page_data_add_sources(struct json *json, const struct timeline *timeline,
					  const struct page_style *style)
{
	struct source_writer writer = { json, .root = style->source_root };

	json_open(json, "sources", '{');
	if (!style->hides_source)
		add_files(&writer, timeline);
	json_close(json, '}');
	struct page_sources sources = { (unsigned)writer.shown.count, writer.withheld };

	vector_push(&writer.shown, NULL);
	json_open(json, "sourceWarnings", '{');
	add_warnings(&writer, &style->source_warnings);
	json_close(json, '}');
	vector_deinit(&writer.shown);
	return sources;
}
