/* Collects the warnings about a profile, such as lost samples, for a view to show. */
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
