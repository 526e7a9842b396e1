/*
 * The one place where a user's bytes become text. Text is UTF-8, unless it starts with the byte
 * order mark of UTF-16. No reader sees a mark, not even where files were joined with cat.
 */
#pragma once

#include "base/input.h"

/* For an error about text that has zero bytes. */
#define ENCODING_ADVICE "text must be UTF-8, or UTF-16 with a byte order mark"

bool text_encoding_is_marked(struct span start);
/* From now on, the input reads as UTF-8. */
void text_encoding_decode_input(struct input *input);
/* The same for a whole file in memory. A zero byte follows the text. */
void text_encoding_decode_buffer(struct buffer *text);
