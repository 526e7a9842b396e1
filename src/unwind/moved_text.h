/* Finds text that a program has remapped to anonymous memory, as it does to use huge pages. */
#pragma once

#include "unwind/address_space.h"

/* Whether a mapping is of a kind that could hold remapped text. */
bool moved_text_may_be_in(const struct mapped_range *range);

/*
 * Maps the original file wherever a running process's memory has its very bytes. False if some text
 * has been replaced and does not agree, so that it may yet be filled in.
 */
bool moved_text_restore(struct address_space *space, struct binaries *binaries,
			struct mapper mapper);
