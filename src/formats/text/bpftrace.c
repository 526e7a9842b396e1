/*
 * Reads the maps that bpftrace prints. Each part of a key is a plain value, or a stack with one
 * frame to a line:
 *
 *	@name[bash,
 *	    vfs_read+157
 *	    ksys_read+95
 *	]: 42
 */
#include "formats/text/counted_stacks.h"
#include "formats/text/stack_text.h"

struct reader {
	struct counted_stacks stacks;
	struct buffer values; /* the key's plain parts, which stand for the thread */
	bool is_in_key;
};

bool bpftrace_detect(struct line line)
{
	line = line_trim(line);
	return line.text[0] == '@' && line_find(line, "[") < line.size &&
	       (line_find(line, "]: ") < line.size || line_ends_in(line, '[') ||
		line_ends_in(line, ','));
}

static void reject_open_key(struct reader *reader, struct line line)
{
	if (reader->is_in_key)
		line_reader_reject(&reader->stacks.lines, line, "the end of the key before it");
}

static void add_values(struct reader *reader, struct line text)
{
	while (text.size) {
		size_t comma = line_find(text, ",");
		struct line value = line_trim(line_part(text, 0, comma));

		if (value.size)
			buffer_format(&reader->values, "%s%.*s", reader->values.size ? ", " : "",
				      (int)value.size, value.text);
		text = line_part(text, MIN(comma + 1, text.size), text.size);
	}
}

static void add_frame(struct reader *reader, struct line line)
{
	struct named_frame frame;

	/* ustack(perf) prints frames as perf does, after a tab. */
	if (line.text[0] != '\t' || line_find(line_trim(line), " ") == line_trim(line).size ||
	    !parse_perf_frame(line, &frame)) {
		frame = (struct named_frame){ line_trim(line), line_part(line, 0, 0), MODULE_NATIVE,
					      0 };
		frame.offset = take_function_offset(&frame.name);
	}
	counted_stacks_add_frame(&reader->stacks, frame);
}

/* A line of the key that is no frame. It may close the key, and give the count. */
static void take_key_text(struct reader *reader, struct line line)
{
	const char *bracket = memrchr(line.text, ']', line.size);
	size_t end = bracket ? (size_t)(bracket - line.text) : line.size;

	if (!line_starts_with(line_part(line, end, line.size), "]:")) {
		add_values(reader, line);
		return;
	}
	struct line count = line_trim(line_part(line, end + 2, line.size));

	add_values(reader, line_part(line, 0, end));
	if (reader->values.size)
		counted_stacks_set_thread(&reader->stacks,
					  (struct line){ reader->values.data, reader->values.size },
					  -1);
	if (is_count(count))
		counted_stacks_commit(&reader->stacks, count);
	else
		line_reader_reject(&reader->stacks.lines, line, "a key with one count");
	reader->is_in_key = false;
}

struct error *bpftrace_read(const struct import *import)
{
	struct reader reader = { 0 };
	struct line line;

	counted_stacks_init(&reader.stacks, import);
	while (line_reader_next(&reader.stacks.lines, &line)) {
		if (line_is_comment(line))
			continue;
		if (line.text[0] == '@' && line_find(line, "[") < line.size) {
			reject_open_key(&reader, line);
			counted_stacks_discard(&reader.stacks);
			/* Each map counts its own thing. */
			reader.stacks.event = find_event(
				import->profile,
				line.text[1] == '['
					? (struct line){ SUMMED_EVENT, strlen(SUMMED_EVENT) }
					: line_part(line, 1, line_find(line, "[")));
			reader.values.size = 0;
			reader.is_in_key = true;
			take_key_text(&reader,
				      line_part(line, line_find(line, "[") + 1, line.size));
		} else if (reader.is_in_key && is_blank(line.text[0])) {
			add_frame(&reader, line);
		} else if (reader.is_in_key) {
			take_key_text(&reader, line);
		} else if (reader.stacks.sums
				   .count) { /* what comes before the first map is chatter */
			line_reader_reject(&reader.stacks.lines, line, "part of a map");
		}
	}
	reject_open_key(&reader, (struct line){ "", 0 });
	buffer_deinit(&reader.values);
	return counted_stacks_finish(&reader.stacks);
}
