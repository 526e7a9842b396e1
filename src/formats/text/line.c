#include "formats/text/line.h"

bool line_take(struct span *text, struct line *line)
{
	size_t size = 0;

	if (!text->size)
		return false;
	while (size < text->size && text->data[size] != '\n' && text->data[size] != '\r')
		size++;
	*line = (struct line){ (const char *)text->data, size };
	size += size < text->size;
	*text = (struct span){ text->data + size, text->size - size };
	return true;
}

struct line line_trim(struct line line)
{
	while (line.size && is_blank(line.text[0]))
		line = line_part(line, 1, line.size);
	while (line.size && is_blank(line.text[line.size - 1]))
		line.size--;
	return line;
}

bool line_ends_with(struct line line, const char *suffix)
{
	return line.size >= strlen(suffix) &&
	       line_is(line_part(line, line.size - strlen(suffix), line.size), suffix);
}

size_t line_find(struct line line, const char *text)
{
	const char *found = memmem(line.text, line.size, text, strlen(text));

	return found ? (size_t)(found - line.text) : line.size;
}

bool line_is_comment(struct line line)
{
	if (line.size && line.text[0] == '#')
		return line.size == 1 || is_blank(line.text[1]) ||
		       !is_digit(line.text[line.size - 1]);
	return !line_trim(line).size;
}

struct line line_take_word(struct line *line)
{
	size_t start = 0;

	while (start < line->size && is_blank(line->text[start]))
		start++;
	size_t end = start;

	while (end < line->size && !is_blank(line->text[end]))
		end++;
	struct line word = line_part(*line, start, end);

	*line = line_part(*line, end, line->size);
	return word;
}

bool line_parse_number(struct line word, unsigned base, uint64_t *value)
{
	*value = 0;
	for (size_t i = 0; i < word.size; i++) {
		unsigned letter = (unsigned)(word.text[i] | ('a' - 'A')) - 'a';
		unsigned digit = is_digit(word.text[i]) ? (unsigned)(word.text[i] - '0')
							: MIN(letter, base) + 10;

		if (digit >= base || __builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, digit, value))
			return false;
	}
	return word.size;
}
