/* A file or pipe that is read once from start to end, with a look ahead. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct input {
	int fd;
	const char *name; /* for messages */
	struct buffer window;
	size_t position; /* in the window */
	int failure;	 /* the errno of a failed read, which ends the input */
};

/* Borrows `path`. "-" is stdin. Call input_deinit() even after a failure. */
MUST_CHECK struct error *input_init(struct input *input, const char *path);
void input_deinit(struct input *input);
#define LOCAL_INPUT(name) CLEANUP(input_deinit) struct input name = { .fd = -1 }

/* The next bytes: at least `wanted` unless the input ends first. Valid until the next peek. */
struct span input_peek(struct input *input, size_t wanted);
/* Steps over bytes that were peeked at. */
void input_skip(struct input *input, size_t size);
