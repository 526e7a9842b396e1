#include "analysis/source_files.h"
#include "base/file.h"
#include "base/output_permissions.h"
#include "base/text.h"
#include "base/trust.h"
#include "views/html/page_data.h"

#define LINES_AROUND 3
#define LONGEST_LINE 240

struct inclusion {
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

static void add_file(struct inclusion *inclusion, const char *path, const uint64_t *places,
		     size_t count)
{
	AUTO_CLOSE int fd = source_file_open(inclusion->root, path);

	if (fd < 0)
		return;
	if (!trust_sudo_user_may_read(fd)) {
		inclusion->withheld++;
	} else if (add_lines(inclusion->json, path, fd, places, count)) {
		output_permissions_add_file(fd);
		vector_push(&inclusion->shown, path);
	}
}

static void add_files(struct inclusion *inclusion, const struct timeline *timeline)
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
		add_file(inclusion, timeline_text(timeline, (string_id)(places.items[first] >> 32)),
			 places.items + first, end - first);
	}
}

static void add_warnings(struct inclusion *inclusion, const source_warnings *warnings)
{
	vector_each(warning, warnings) {
		LOCAL_BUFFER(path);

		text_append_printable(&path, warning->path);
		if (text_is_any(buffer_text(&path), inclusion->shown.items))
			json_text(inclusion->json, buffer_text(&path), warning->text);
	}
}

struct page_sources page_data_add_sources(struct json *json, const struct timeline *timeline,
					  const struct page_style *style)
{
	struct inclusion inclusion = { json, .root = style->source_root };

	json_open(json, "sources", '{');
	if (!style->hides_source)
		add_files(&inclusion, timeline);
	json_close(json, '}');
	struct page_sources sources = { (unsigned)inclusion.shown.count, inclusion.withheld };

	vector_push(&inclusion.shown, NULL);
	json_open(json, "sourceWarnings", '{');
	add_warnings(&inclusion, &style->source_warnings);
	json_close(json, '}');
	vector_deinit(&inclusion.shown);
	return sources;
}
