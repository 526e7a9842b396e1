#include "model/strings.h"

#include "base/text.h"

void strings_init(struct strings *strings)
{
	*strings = (struct strings){ 0 };
	strings_append(strings, "", 0);
}

void strings_deinit(struct strings *strings)
{
	vector_deinit(&strings->texts);
	hash_index_deinit(&strings->index);
	arena_deinit(&strings->arena);
}

void strings_append(struct strings *strings, const char *text, size_t length)
{
	vector_push(&strings->texts, length ? arena_copy_text(&strings->arena, text, length) : "");
	strings->text_size += length;
}

string_id strings_intern_sized(struct strings *strings, const char *text, size_t length)
{
	if (!length)
		return 0;

	uint32_t hash = (uint32_t)hash_bytes(text, length);
	size_t position = hash;
	string_id id;

	while (strings->index.count < strings->texts.count) {
		const char *unindexed = strings->texts.items[strings->index.count];

		hash_index_append(&strings->index,
				  (uint32_t)hash_bytes(unindexed, strlen(unindexed)));
	}
	while (hash_index_next(&strings->index, hash, &position, &id)) {
		if (strlen(strings_get(strings, id)) == length &&
		    !memcmp(strings_get(strings, id), text, length))
			return id;
	}
	strings_append(strings, text, length);
	hash_index_append(&strings->index, hash);
	return (string_id)strings->texts.count - 1;
}

string_id strings_intern(struct strings *strings, const char *text)
{
	return text ? strings_intern_sized(strings, text, strlen(text)) : 0;
}

string_id strings_intern_printable(struct strings *strings, const char *text)
{
	LOCAL_BUFFER(printable);

	text_append_printable(&printable, text ? text : "");
	return strings_intern(strings, buffer_text(&printable));
}
