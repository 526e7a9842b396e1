#include "base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"

struct unit {
	const char *suffix;
	uint64_t scale;
};

static bool take_unsigned(const char **text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	errno = 0;
	*value = strtoull(*text, &end, 10);
	*text = end;
	return errno == 0;
}

bool parse_unsigned(const char *text, uint64_t *value)
{
	return take_unsigned(&text, value) && !*text;
}

static bool take_decimal(const char **text, long double *value)
{
	char *end;

	if (!isdigit((unsigned char)**text) && **text != '.')
		return false;
	*value = strtold(*text, &end);
	bool progressed = end != *text;

	*text = end;
	return progressed && isfinite((double)*value);
}

bool parse_decimal(const char *text, double *value)
{
	long double wide;

	if (!take_decimal(&text, &wide) || *text)
		return false;
	*value = (double)wide;
	return true;
}

static bool parse_scaled(const char *text, const struct unit *units, uint64_t *result)
{
	long double value;

	if (!take_decimal(&text, &value))
		return false;
	for (; units->suffix; units++) {
		if (strcasecmp(text, units->suffix) != 0)
			continue;
		value = value * units->scale + 0.5L;
		if (value >= (long double)INT64_MAX)
			return false;
		*result = (uint64_t)value;
		return true;
	}
	return false;
}

bool parse_size(const char *text, uint64_t *bytes)
{
	static const struct unit units[] = {
		{ "", 1 }, { "B", 1 }, { "K", KIB }, { "M", MIB }, { "G", 1024 * MIB }, { 0 },
	};

	return parse_scaled(text, units, bytes);
}

bool parse_duration(const char *text, uint64_t *nanoseconds)
{
	static const struct unit units[] = {
		{ "", SECOND },	 { "us", MILLISECOND / 1000 }, { "ms", MILLISECOND },
		{ "s", SECOND }, { "m", 60 * SECOND },	       { "h", 3600 * SECOND },
		{ 0 },
	};

	return parse_scaled(text, units, nanoseconds);
}

int compare_ids(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void id_list_sort_distinct(id_vector *ids)
{
	size_t kept = 0;

	vector_sort(ids, compare_ids);
	vector_each(id, ids) {
		if (!kept || ids->items[kept - 1] != *id)
			ids->items[kept++] = *id;
	}
	ids->count = kept;
}

bool parse_id_list(const char *text, uint32_t highest, id_vector *ids)
{
	/* Spaces and newlines separate too, as pidof and pgrep print them. */
	static const char separators[] = ", \n";

	do {
		uint64_t first;

		if (!take_unsigned(&text, &first))
			return false;
		uint64_t last = first;

		if (*text == '-') {
			text++;
			if (!take_unsigned(&text, &last))
				return false;
		}
		if (last < first || last > highest)
			return false;
		for (uint64_t id = first; id <= last; id++)
			vector_push(ids, (uint32_t)id);
		text += strspn(text, separators);
	} while (*text);
	id_list_sort_distinct(ids);
	return true;
}

void parse_text_list(const char *text, struct arena *arena, text_vector *items)
{
	const char *start = text;
	size_t depth = 0;

	for (;; text++) {
		if (!*text || (*text == ',' && !depth)) {
			vector_push(items, arena_copy_text(arena, start, (size_t)(text - start)));
			if (!*text)
				return;
			start = text + 1;
		} else if (strchr("(<[", *text)) {
			depth++;
		} else if (depth && strchr(")>]", *text)) {
			depth--;
		}
	}
}

bool id_list_contains(const id_vector *ids, uint32_t id)
{
	return ids->count && bsearch(&id, ids->items, ids->count, sizeof(id), compare_ids);
}

bool parse_words(const char *text, struct arena *arena, char ***words)
{
	char *copy = arena_allocate(arena, strlen(text) + 1);
	char **next = arena_allocate(arena, (strlen(text) / 2 + 2) * sizeof(char *));
	char quote = '\0';

	for (*words = next; *(text += strspn(text, " \t\n")); *copy++ = '\0') {
		for (*next++ = copy; *text && (quote || !strchr(" \t\n", *text)); text++) {
			if (quote ? *text == quote : *text == '"' || *text == '\'') {
				quote = (char)(quote ? '\0' : *text);
				continue;
			}
			text += *text == '\\' && text[1] &&
				(!quote || (quote == '"' && strchr("\"\\", text[1])));
			*copy++ = *text;
		}
	}
	*next = NULL;
	return !quote;
}
