/*
 * Reads the stacks of bcc's tools and DTrace: indented frames, innermost first, and then a count.
 *
 *	    schedule				      genunix`read+0x1a
 *	    __GI___read				      libc.so.1`_read+0x7
 *	    -                cat (1234)		       12
 *	        5021
 */
#include "formats/text/counted_stacks.h"
#include "formats/text/stack_text.h"

#define BCC_ADDRESS_DIGITS 8
/* DTrace indents frames by 14, and a plain key such as execname by 2. */
#define DTRACE_FRAME_INDENT 8

struct reader {
	struct counted_stacks stacks;
	bool is_dtrace; /* the stack being read has a frame with a backquote */
	bool follows_blank;
	struct buffer first_line; /* if it may be a key and no frame */
};

bool bcc_dtrace_detect(struct line line)
{
	return is_blank(line.text[0]) && is_count(line_trim(line));
}

/* "-   name (pid)" or "name [pid]". */
static bool take_thread(struct reader *reader, struct line text)
{
	bool has_dash = line_starts_with(text, "- ");
	const char *opening = memrchr(text.text, has_dash ? '(' : '[', text.size);
	size_t start = opening ? (size_t)(opening - text.text) : 0;
	uint64_t pid;

	if (!start || !is_blank(opening[-1]) || !line_ends_in(text, has_dash ? ')' : ']') ||
	    !line_parse_number(line_part(text, start + 1, text.size - 1), 10, &pid))
		return false;
	counted_stacks_set_thread(&reader->stacks, line_trim(line_part(text, has_dash, start)),
				  (int32_t)pid);
	return true;
}

static void add_frame(struct reader *reader, struct line text)
{
	struct line rest = text;
	struct line first = line_take_word(&rest);
	uint64_t address;
	bool has_address = rest.size && first.size >= BCC_ADDRESS_DIGITS &&
			   line_parse_number(first, 16, &address);
	struct named_frame frame = { has_address ? line_trim(rest) : text, line_part(text, 0, 0),
				     has_address && (int64_t)address < 0 ? MODULE_KERNEL
									 : MODULE_NATIVE,
				     0 };

	if (!has_address && line_find(text, "`") < text.size) {
		counted_stacks_add_frame(&reader->stacks, parse_dtrace_frame(text));
		reader->is_dtrace = true;
		return;
	}
	/* Some releases of bcc print a name as b'NAME'. */
	if (frame.name.size > 2 && line_starts_with(frame.name, "b'") &&
	    line_ends_in(frame.name, '\''))
		frame.name = line_part(frame.name, 2, frame.name.size - 1);
	if (line_is(text, "--"))
		frame.kind = MODULE_UNKNOWN;
	frame.offset = take_function_offset(&frame.name);
	counted_stacks_add_frame(&reader->stacks, frame);
}

static void end_block(struct reader *reader)
{
	counted_stacks_discard(&reader->stacks);
	reader->is_dtrace = false;
	reader->first_line.size = 0;
}

static void take_indented(struct reader *reader, struct line line)
{
	struct line text = line_trim(line);
	id_vector *frames = &reader->stacks.stack.locations;
	bool is_deeply_indented = text.text - line.text >= DTRACE_FRAME_INDENT;

	if (is_count(text)) {
		counted_stacks_commit(&reader->stacks, text);
		end_block(reader);
		return;
	}
	/* Only DTrace puts a blank line inside a block. */
	if (frames->count && reader->follows_blank && !is_deeply_indented && !reader->is_dtrace) {
		line_reader_reject(&reader->stacks.lines, line, "the count of the stack before it");
		end_block(reader);
	}
	if (frames->count == 1 && reader->first_line.size && is_deeply_indented) {
		frames->count = 0;
		counted_stacks_set_thread(
			&reader->stacks,
			(struct line){ reader->first_line.data, reader->first_line.size }, -1);
	}
	reader->first_line.size = 0;
	if (!frames->count && !is_deeply_indented)
		buffer_append(&reader->first_line, text.text, text.size);
	if (!take_thread(reader, text))
		add_frame(reader, text);
}

struct error *bcc_dtrace_read(const struct import *import)
{
	struct reader reader = { 0 };
	struct line line;

	counted_stacks_init(&reader.stacks, import);
	while (line_reader_next(&reader.stacks.lines, &line)) {
		if (line_is_comment(line)) {
			/* Before the first stack, DTrace prints the probe that fired, indented like
			 * a frame. */
			if (!reader.is_dtrace && !reader.stacks.sums.count &&
			    reader.first_line.size &&
			    memchr(reader.first_line.data, ':', reader.first_line.size))
				end_block(&reader);
		} else if (is_blank(line.text[0])) {
			take_indented(&reader, line);
		} else if (reader.stacks.sums.count && !line_starts_with(line, "Detaching")) {
			line_reader_reject(&reader.stacks.lines, line,
					   "an indented frame or count");
		}
		reader.follows_blank = line_is_comment(line);
	}
	if (reader.stacks.stack.locations.count)
		line_reader_reject(&reader.stacks.lines, (struct line){ "", 0 },
				   "followed by the stack's count");
	buffer_deinit(&reader.first_line);
	return counted_stacks_finish(&reader.stacks);
}
