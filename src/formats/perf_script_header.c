/*
 * NAME [PID/]TID [CPU] TIME: PERIOD EVENT: REST
 *
 * A thread's name may hold spaces and numbers, so the line cannot be read from its start. The first
 * word that is surely a CPU, a time or an event is the anchor; the ids are found backwards from it.
 */
#include "formats/perf_script_header.h"

#define NANOSECOND_DIGITS 9
/* The words after a name of 15 letters and its numbers cannot be the anchor. */
#define WORD_LIMIT 12

static bool parse_id(struct line word, int32_t *id)
{
	uint64_t value = (uint64_t)-1;

	if (!line_is(word, "-1") && (!line_parse_number(word, 10, &value) || value > INT32_MAX))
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

/* What may follow the CPU: the mode (as in "U"), the time, the period and the event. */
static void parse_tail(struct line rest, struct script_header *header)
{
	uint64_t period = 0;

	header->rest = rest;
	for (int words = 0; words < 4; words++) {
		struct line word = line_take_word(&rest);

		if (!header->time && parse_time(word, header)) {
			header->rest = rest;
		} else if (is_event(word)) {
			header->event = line_part(word, 0, word.size - 1);
			header->period = period;
			header->rest = rest;
			return;
		} else if (period || (!line_parse_number(word, 10, &period) && header->time)) {
			break;
		}
	}
	if (period && !line_trim(rest).size) {
		header->period = period;
		header->rest = rest;
	}
}

enum header_evidence script_header_parse(struct line line, struct script_header *header)
{
	struct line words[WORD_LIMIT];
	struct line rest = line;
	enum header_evidence evidence = NO_HEADER;
	size_t count = 0;
	uint64_t period;

	*header = (struct script_header){ .pid = -1, .tid = -1 };
	for (; count < WORD_LIMIT && evidence == NO_HEADER; count += evidence == NO_HEADER) {
		struct line before = rest;
		struct line word = words[count] = line_take_word(&rest);
		bool is_cpu = count && parse_cpu(word, header);

		if (!word.size) {
			evidence = MAYBE_HEADER;
		} else if (is_cpu ||
			   (is_event(word) && (parse_time(word, &(struct script_header){ 0 }) ||
					       !line_trim(rest).size ||
					       (count && is_digit(words[count - 1].text[0]))))) {
			parse_tail(is_cpu ? rest : before, header);
			evidence = SURE_HEADER;
		}
	}
	if (evidence == NO_HEADER)
		return NO_HEADER;
	/* With no CPU or time between them, the period follows the thread's id. */
	if (!header->time && !header->has_cpu && count > 2 &&
	    line_parse_number(words[count - 1], 10, &period) &&
	    parse_task(words[count - 2], header)) {
		header->period = period;
		count--;
	}
	count -= count && (count > 1 || evidence == SURE_HEADER || !is_blank(line.text[0])) &&
		 parse_task(words[count - 1], header);
	header->thread_name = count ? (struct line){ words[0].text, (size_t)(words[count - 1].text -
									     words[0].text) +
									    words[count - 1].size }
				    : line_part(line, 0, 0);
	return evidence;
}
