#include "analysis/notes.h"

#include "base/text.h"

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
