/* Buffered input: a file or pipe that is read once from start to end, with lookahead. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

struct input;

/* A filter on an input, such as a decompressor. */
struct input_decoder {
	/* As read(2). It fails with EBADMSG if the source is damaged or cut short. */
	ssize_t (*read)(void *state, struct input *source, char *into, size_t room);
	void (*destroy)(void *state);
};

struct input {
	int fd;
	const char *name; /* for messages */
	struct buffer window;
	size_t position;     /* in the window */
	int failure;	     /* the errno of a failed read, which ends the input */
	const char *refusal; /* the limit that it has passed, which ends it too; or NULL */
	uint64_t total;	     /* of the bytes that have been read */
	bool has_ended;
	struct span mapping;
	/* If it is decoded: */
	struct input *source;
	const struct input_decoder *decoder;
	void *decoder_state;
};

/* Borrows `path`. "-" is stdin. Call input_deinit() even after a failure. */
MUST_CHECK struct error *input_init(struct input *input, const char *path);
void input_deinit(struct input *input);
#define LOCAL_INPUT(name) CLEANUP(input_deinit) struct input name = { .fd = -1 }

/* In nanoseconds since 1970; 0 unless it is a regular file. */
uint64_t input_modification_time(const struct input *input);

/* The next bytes: at least `wanted` unless the input ends first. Valid until the next peek. */
struct span input_peek(struct input *input, size_t wanted);
/* Steps over bytes that were peeked at. */
void input_skip(struct input *input, size_t size);
/* All of an input from which nothing has been skipped. */
struct span input_whole(struct input *input);

/* From now on, what is left of the input is read through `decoder`, which takes over `state`. */
void input_decode(struct input *input, const struct input_decoder *decoder, void *state);

/*
 * Ends the input because of a limit. In the error, `why` follows the input's name and includes the
 * fix.
 */
void input_refuse(struct input *input, const char *why);
/*
 * Guards against decompression bombs: refuses the input unless `memory` bytes are in proportion to
 * the file's size.
 */
bool input_may_take(struct input *input, uint64_t memory);
