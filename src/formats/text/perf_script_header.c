/*
 * NAME [PID/]TID [CPU] TIME: PERIOD EVENT: REST
 *
 * A thread's name may hold spaces and numbers, so the line cannot be read from its start. The first
 * word that is surely a CPU, a time, an event or an address is the anchor; the ids are found
 * backwards from it.
 */
#include "formats/text/perf_script_header.h"

#include "linux/event_names.h"

#define NANOSECOND_DIGITS 9
#define ADDRESS_WIDTH 16
#define PERIOD_WIDTH 10
/* The words after a name of 15 letters and its numbers cannot be the anchor. */
#define WORD_LIMIT 12

static bool parse_id(struct line word, int32_t *id)
{
	uint64_t value = (uint64_t)-1;

	if (!line_is(word, "-1") && !line_is(word, "-01") &&
	    (!line_parse_number(word, 10, &value) || value > INT32_MAX))
		return false;
	*id = (int32_t)value;
	return true;
}

static bool parse_task(struct line word, struct script_header *header)
{
	const char *slash = memchr(word.text, '/', word.size);
	size_t length = slash ? (size_t)(slash - word.text) : word.size;
	int32_t pid;
	int32_t tid;

	if (!parse_id(line_part(word, 0, length), &pid) ||
	    !parse_id(line_part(word, slash ? length + 1 : 0, word.size), &tid))
		return false;
	header->pid = pid;
	header->tid = tid;
	return true;
}

static bool parse_cpu(struct line word, struct script_header *header)
{
	int32_t cpu;

	if (!line_ends_in(word, ']') || word.text[0] != '[' ||
	    !parse_id(line_part(word, 1, word.size - 1), &cpu))
		return false;
	header->has_cpu = true;
	header->cpu = (uint32_t)cpu;
	return true;
}

static bool parse_time(struct line word, struct script_header *header)
{
	const char *point = line_ends_in(word, ':') ? memchr(word.text, '.', word.size) : NULL;
	uint64_t seconds;
	uint64_t fraction;

	if (!point)
		return false;
	struct line digits = line_part(word, (size_t)(point - word.text) + 1, word.size - 1);

	if (digits.size > NANOSECOND_DIGITS ||
	    !line_parse_number(line_part(word, 0, (size_t)(point - word.text)), 10, &seconds) ||
	    !line_parse_number(digits, 10, &fraction))
		return false;
	for (size_t i = digits.size; i < NANOSECOND_DIGITS; i++)
		fraction *= 10;
	header->time = seconds * 1000000000 + fraction;
	return true;
}

static bool is_event(struct line word)
{
	return word.size > 1 && line_ends_in(word, ':');
}

/* perf pads a sample's own address to 16 places, and a period to 10. `before` starts at the
 * padding. */
static bool is_padded_address(struct line before, struct line word)
{
	uint64_t address;

	return word.text + word.size - before.text > ADDRESS_WIDTH &&
	       line_parse_number(word, 16, &address);
}

/* As -F +misc prints it. */
static bool is_mode(struct line word)
{
	return word.size == 1 && strchr("KUHGg", word.text[0]);
}

/* What may follow the CPU: the mode, the time, the period and the event. */
static void parse_tail(struct line rest, struct script_header *header)
{
	for (header->rest = rest;; header->rest = rest) {
		struct line word = line_take_word(&rest);

		if (is_mode(word) || (!header->time && parse_time(word, header)))
			continue;
		if (is_event(word)) {
			header->event = line_part(word, 0, word.size - 1);
			header->rest = rest;
			return;
		}
		uint64_t period;

		if (header->period || is_padded_address(header->rest, word) ||
		    !line_parse_number(word, 10, &period))
			return;
		header->period = period;
	}
}

/* Whether the last of `count` + 1 words is the anchor. If so, the rest of the line is parsed. */
static bool try_anchor(const struct line *words, size_t count, struct line before,
		       struct line after, struct script_header *header)
{
	struct line word = words[count];
	struct line later = after;

	if (count && parse_cpu(word, header)) {
		parse_tail(after, header);
		return true;
	}
	if (is_event(word)) {
		struct line next = line_take_word(&later);

		if (!parse_time(word, &(struct script_header){ 0 }) && next.size &&
		    !is_padded_address(after, next) &&
		    !(count && is_digit(words[count - 1].text[0])))
			return false;
	} else if (!count || !is_padded_address(before, word)) {
		return false;
	}
	parse_tail(before, header);
	return true;
}

static size_t field_width(const struct line *words, size_t index)
{
	return (size_t)(words[index].text - words[index - 1].text) + words[index].size -
	       words[index - 1].size;
}

/* `count` words came before the anchor. Returns how many of them are the thread's name. */
static size_t take_ids(const struct line *words, size_t count, bool may_lack_name,
		       struct script_header *header)
{
	uint64_t period;

	if (count > 2 && !header->has_cpu && is_mode(words[count - 1]) &&
	    is_digit(words[count - 2].text[0]))
		count--;
	/* With no CPU or time between them, the period follows the thread's id. */
	if (!header->time && !header->has_cpu && count > 2 &&
	    field_width(words, count - 1) > PERIOD_WIDTH &&
	    line_parse_number(words[count - 1], 10, &period) &&
	    parse_task(words[count - 2], header)) {
		header->period = period;
		count--;
	}
	return count - (count > !may_lack_name && parse_task(words[count - 1], header));
}

enum header_evidence script_header_parse(struct line line, struct script_header *header)
{
	struct line words[WORD_LIMIT];
	struct line rest = line;
	size_t count = 0;

	*header = (struct script_header){ .pid = -1,
					  .tid = -1,
					  .rest = line_part(line, line.size, line.size) };
	for (;; count++) {
		struct line before = rest;

		if (count == WORD_LIMIT)
			return NO_HEADER;
		words[count] = line_take_word(&rest);
		if (!words[count].size || try_anchor(words, count, before, rest, header))
			break;
	}
	enum header_evidence evidence = words[count].size ? SURE_HEADER : MAYBE_HEADER;

	count = take_ids(words, count, evidence == SURE_HEADER || !is_blank(line.text[0]), header);
	header->thread_name = line_part(line, 0, 0);
	if (count)
		header->thread_name = (struct line){ words[0].text, (size_t)(words[count - 1].text -
									     words[0].text) +
									    words[count - 1].size };
	return evidence;
}

/* A field may be as wide as an address, but a frame ends in its library or its symbol. */
static bool can_follow_address(struct line rest)
{
	return line_ends_in(rest, ')') ||
	       (line_find(rest, " ") == rest.size && line_find(rest, "=") == rest.size);
}

struct line script_header_take_fields(struct script_header *header)
{
	bool has_fields = event_name_is_tracepoint(header->event.text, header->event.size);
	struct line whole = header->rest;
	size_t start = has_fields ? whole.size : 0; /* of the frame */

	/* The last such address is the frame's: that of -F addr comes before it. */
	for (struct line rest = whole; rest.size;) {
		struct line before = rest;
		struct line word = line_take_word(&rest);

		if (!word.size)
			break;
		if (is_padded_address(before, word) && can_follow_address(line_trim(rest)))
			start = (size_t)(before.text - whole.text);
	}
	header->rest = line_part(whole, start, whole.size);
	return line_trim(line_part(whole, 0, has_fields ? start : 0));
}
