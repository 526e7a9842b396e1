/* Finds code that a program has copied over itself, as it does to put its text on huge pages. */
#pragma once

#include "unwind/address_space.h"

/* Whether a mapping is of the kind of memory that such a copy is in. */
bool moved_text_may_be_in(const struct mapped_range *range);

/*
 * Maps the original file wherever a running process's memory has its very bytes. False if some text
 * has been replaced and does not agree, so that it may yet be filled in.
 */
bool moved_text_restore(struct address_space *space, struct binaries *binaries,
			struct mapper mapper);
