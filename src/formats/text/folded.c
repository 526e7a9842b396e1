/* Reads folded stacks, as flamegraph.pl does: "outermost;...;innermost COUNT". */
#include "base/message.h"
#include "formats/text/counted_stacks.h"
#include "formats/text/stack_text.h"

static bool split_line(struct line line, struct line *frames, struct line *count)
{
	line = line_trim(line);
	size_t start = line.size;

	while (start && !is_blank(line.text[start - 1]))
		start--;
	*frames = line_trim(line_part(line, 0, start));
	*count = line_part(line, start, line.size);
	return frames->size && is_count(*count);
}

bool folded_detect(struct line line)
{
	struct line frames;
	struct line count;

	return split_line(line, &frames, &count) &&
	       (!is_blank(line.text[0]) || line_find(line, ";") < line.size);
}

/* The suffixes, such as _[k], stay in the names, so that folding again changes nothing. */
static enum module_kind kind_of(struct line name)
{
	if (line_ends_with(name, "_[k]"))
		return MODULE_KERNEL;
	if (line_ends_with(name, "_[j]") || line_ends_with(name, "_[i]"))
		return MODULE_JIT;
	return line_is(name, "-") || line_is(name, "--") || line_is(name, "[cut]") ? MODULE_UNKNOWN
										   : MODULE_NATIVE;
}

static void add_frames(struct counted_stacks *stacks, struct line frames)
{
	while (frames.size) {
		const char *separator = memrchr(frames.text, ';', frames.size);
		size_t start = separator ? (size_t)(separator - frames.text) + 1 : 0;
		struct line name = line_part(frames, start, frames.size);

		if (name.size)
			counted_stacks_add_frame(stacks,
						 (struct named_frame){ name, line_part(name, 0, 0),
								       kind_of(name), 0 });
		frames.size = start - (start > 0);
	}
}

struct error *folded_read(const struct import *import)
{
	bool all_have_two_counts = true;
	struct counted_stacks stacks;
	struct line frames;
	struct line count;
	struct line line;

	counted_stacks_init(&stacks, import);
	while (line_reader_next(&stacks.lines, &line)) {
		if (line_is_comment(line))
			continue;
		if (!split_line(line, &frames, &count)) {
			line_reader_reject(&stacks.lines, line,
					   "frames, a space and a count such as 12 or 0.5");
			continue;
		}
		all_have_two_counts &= split_line(frames, &line, &line);
		add_frames(&stacks, frames);
		counted_stacks_commit(&stacks, count);
	}
	if (all_have_two_counts && stacks.sums.count > 1)
		message("each line of %s seems to have two counts, and only the last is used; give "
			"the two profiles to `sonde diff`",
			import->input->name);
	return counted_stacks_finish(&stacks);
}
