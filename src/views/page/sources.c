#include "base/text.h"
#include "views/page/payload.h"
#include "views/source_files.h"

#define LINES_AROUND 3
#define LONGEST_LINE 240

/* `places` are of one file, in order: its id in the high half, and a line in the low one. */
static void add_file(struct json *json, const char *path, int root, const uint64_t *places,
		     size_t count)
{
	CLEANUP(source_files_deinit) source_files files = { 0 };
	uint64_t next = 1;
	bool is_open = false;

	for (size_t i = 0; i < count; i++) {
		uint64_t line = (uint32_t)places[i];

		for (next = MAX(next, line - MIN(line, LINES_AROUND)); next <= line + LINES_AROUND;
		     next++) {
			AUTO_FREE char *key = string_format("%u", (uint32_t)next);
			LOCAL_BUFFER(text);

			if (!source_files_append_indented(&files, root, path, (uint32_t)next,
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
}

void payload_add_sources(struct json *json, const struct timeline *timeline, int root)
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
		add_file(json, timeline_text(timeline, (string_id)(places.items[first] >> 32)),
			 root, places.items + first, end - first);
	}
}

void payload_add_source_warnings(struct json *json, const source_warnings *warnings)
{
	vector_each(warning, warnings) {
		LOCAL_BUFFER(path);

		text_append_printable(&path, warning->path);
		json_text(json, buffer_text(&path), warning->text);
	}
}
