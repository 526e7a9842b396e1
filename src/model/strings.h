/* Interned strings: equal text has one id, and id 0 is the empty string. */
#pragma once

#include "base/arena.h"
#include "base/intern_table.h"

typedef uint32_t string_id;

struct strings {
	text_vector texts;
	struct hash_index index;
	struct arena arena;
	size_t text_size; /* of all strings together */
};

void strings_init(struct strings *strings);
void strings_deinit(struct strings *strings);

/* NULL counts as the empty string. */
string_id strings_intern(struct strings *strings, const char *text);
string_id strings_intern_sized(struct strings *strings, const char *text, size_t length);
/* With control characters and invalid UTF-8 spelled out. */
string_id strings_intern_printable(struct strings *strings, const char *text);
/* Gives `text` the next id whether or not it is known, as reading a stored table needs. */
void strings_append(struct strings *strings, const char *text, size_t length);

/* Valid as long as the table is, which in an endless capture is until the next collection. */
static inline const char *strings_get(const struct strings *strings, string_id id)
{
	return strings->texts.items[id];
}
