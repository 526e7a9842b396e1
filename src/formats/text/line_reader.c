#include "formats/text/line_reader.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/message.h"

#define BAD_LINES_SHOWN 5
#define LONGEST_LINE (32 * MIB)
#define QUOTED_LENGTH 60
#define TERMINATOR_SAMPLE (64 * KIB)

static struct line line_of(struct span bytes)
{
	return (struct line){ (const char *)bytes.data, bytes.size };
}

static void load_window(struct line_reader *reader, size_t wanted)
{
	input_skip(reader->input, reader->window_size - reader->window.size);
	reader->window = input_peek(reader->input, wanted);
	reader->window_size = reader->window.size;
}

void line_reader_init(struct line_reader *reader, struct input *input)
{
	*reader = (struct line_reader){ .input = input, .terminator = '\n' };
	load_window(reader, TERMINATOR_SAMPLE);
	if (!memchr(reader->window.data, '\n', reader->window.size) &&
	    memchr(reader->window.data, '\r', reader->window.size))
		reader->terminator = '\r';
}

void line_reader_deinit(struct line_reader *reader)
{
	if (reader->bad_lines > BAD_LINES_SHOWN)
		message("%s: %" PRIu64 " bad lines were skipped in all", reader->input->name,
			reader->bad_lines);
}

bool line_reader_refill(struct line_reader *reader, struct line *line)
{
	size_t had;

	do {
		had = reader->window.size;
		if (had > LONGEST_LINE) {
			input_refuse(reader->input, "has a line of over 32 MiB; check that it is a "
						    "profile, and cut that stack");
			return false;
		}
		load_window(reader, MIN(2 * had, LONGEST_LINE) + 1);
		if (memchr(reader->window.data + had, reader->terminator,
			   reader->window.size - had))
			return line_reader_next(reader, line);
	} while (reader->window.size > had);
	/* If reading failed, the last line is cut short, and its count would be wrong. */
	if (!had || reader->input->failure)
		return false;
	*line = line_of(reader->window);
	line->size -= line_ends_in(*line, '\r');
	reader->window = (struct span){ reader->window.data + had, 0 };
	reader->number++;
	return true;
}

uint8_t line_reader_peek(struct line_reader *reader, struct line *line)
{
	size_t taken = (size_t)((const char *)reader->window.data - line->text);

	if (!reader->window.size) {
		reader->window = (struct span){ (const uint8_t *)line->text, taken };
		load_window(reader, taken + 1);
		line->text = (const char *)reader->window.data;
		reader->window =
			(struct span){ reader->window.data + taken, reader->window.size - taken };
	}
	return reader->window.size ? *reader->window.data : 0;
}

void line_reader_reject(struct line_reader *reader, struct line line, const char *expected)
{
	if (++reader->bad_lines > BAD_LINES_SHOWN)
		return;
	AUTO_FREE char *excerpt = string_format("%.*s%s", (int)MIN(line.size, QUOTED_LENGTH),
						line.text, line.size > QUOTED_LENGTH ? "..." : "");

	message_quoting(excerpt, "%s: line %" PRIu64 " is skipped, because it is not %s",
			reader->input->name, reader->number, expected);
}
