/*
 * Reads an input line by line, with LF, CRLF or CR line ends, and reports the lines that a parser
 * rejects.
 */
#pragma once

#include <string.h>

#include "base/input.h"
#include "formats/text/line.h"

struct line_reader {
	struct input *input;
	struct span window; /* what is left of the bytes last peeked at */
	size_t window_size;
	uint8_t terminator;
	uint64_t number; /* of the line last read */
	uint64_t bad_lines;
};

void line_reader_init(struct line_reader *reader, struct input *input);
/* Says how many more bad lines there were than it has reported. */
void line_reader_deinit(struct line_reader *reader);

bool line_reader_refill(struct line_reader *reader, struct line *line);

/* The next line without its ending, valid until the next call. */
static inline bool line_reader_next(struct line_reader *reader, struct line *line)
{
	const uint8_t *end = memchr(reader->window.data, reader->terminator, reader->window.size);

	if (!end)
		return line_reader_refill(reader, line);
	*line = (struct line){ (const char *)reader->window.data,
			       (size_t)(end - reader->window.data) };
	reader->window = (struct span){ end + 1, reader->window.size - line->size - 1 };
	line->size -= line->size && end[-1] == '\r';
	reader->number++;
	return true;
}

/* The byte after `line`, which was read last and may move; 0 at the end. */
uint8_t line_reader_peek(struct line_reader *reader, struct line *line);

/* Steps over the next line if it is `expected`. That is quicker than finding its end. */
static inline bool line_reader_skip(struct line_reader *reader, struct line expected)
{
	const uint8_t *next = reader->window.data;

	if (reader->window.size <= expected.size + 1)
		return false;
	size_t size = expected.size + (next[expected.size] == '\r' && reader->terminator == '\n');

	if (next[size] != reader->terminator || memcmp(next, expected.text, expected.size) != 0)
		return false;
	reader->window = (struct span){ next + size + 1, reader->window.size - size - 1 };
	reader->number++;
	return true;
}

/* Tells the user that the line last read is skipped. */
void line_reader_reject(struct line_reader *reader, struct line line, const char *expected);
