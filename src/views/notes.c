#include "views/notes.h"

#include "base/text.h"

/* Room for the widest character, so that every line has one. */
#define FEWEST_COLUMNS 2

void notes_deinit(struct notes *notes)
{
	vector_deinit(&notes->sentences);
	arena_deinit(&notes->texts);
}

void notes_add(void *context, const char *sentence)
{
	struct notes *notes = context;
	LOCAL_BUFFER(text);

	text_append_printable(&text, sentence);
	if (text.size)
		vector_push(&notes->sentences,
			    arena_copy_text(&notes->texts, text.data, text.size));
}

size_t notes_line_length(const char *text, size_t columns)
{
	size_t length = text_prefix_length(text, MAX(columns, FEWEST_COLUMNS));
	const char *space = text[length] ? memrchr(text, ' ', length) : NULL;

	return space ? (size_t)(space - text) + 1 : length;
}
