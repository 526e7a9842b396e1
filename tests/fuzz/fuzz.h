/* What the libFuzzer targets share. */
#pragma once

#include <stdlib.h>

#include "base/common.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each returns a path that stays the same from input to input. */
const char *fuzz_file(const char *name, struct span contents);
/* Emptied by each call. */
const char *fuzz_folder(void);

/* Runs `sonde WORDS PATH` in this process. Errors are what bad input should give. */
void fuzz_command(const char *words, const char *path);
/* Reads a profile or trace with one of the views, since they trust what a reader lets through. */
void fuzz_any_view(const char *path, size_t choice);

static inline void fuzz_require(bool holds)
{
	if (!holds)
		abort();
}
