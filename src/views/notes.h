/* A profile's notes and losses, broken into lines for a picture or a screen. */
#pragma once

#include "analysis/coverage.h"
#include "base/arena.h"

/* All zeroes is empty. */
struct notes {
	text_vector sentences; /* printable */
	struct arena texts;
};

void notes_deinit(struct notes *notes);
/* A sentence_sink, whose context is the notes. */
void notes_add(void *context, const char *sentence);
/* The length in bytes of the first line of `text` in so many columns. It ends at a space if it can.
 */
size_t notes_line_length(const char *text, size_t columns);
