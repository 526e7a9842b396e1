#include "model/strings.h"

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
}

static uint32_t hash_text(const char *text)
{
	return (uint32_t)hash_bytes(text, strlen(text));
}

string_id strings_intern(struct strings *strings, const char *text)
{
	if (!text || !*text)
		return 0;

	uint32_t hash = hash_text(text);
	size_t position = hash;
	string_id id;

	while (strings->index.count < strings->texts.count)
		hash_index_append(&strings->index,
				  hash_text(strings->texts.items[strings->index.count]));
	while (hash_index_next(&strings->index, hash, &position, &id)) {
		if (!strcmp(strings_get(strings, id), text))
			return id;
	}
	strings_append(strings, text, strlen(text));
	hash_index_append(&strings->index, hash);
	return (string_id)strings->texts.count - 1;
}
