/*
 * Decodes a user's text: UTF-8, or UTF-16 if it starts with that byte order mark (BOM). No parser
 * sees a BOM, not even where files were joined with cat.
 */
#pragma once

#include "base/input.h"

/* For an error about text that has zero bytes. */
#define ENCODING_ADVICE "text must be UTF-8, or UTF-16 with a byte order mark"

bool text_encoding_is_marked(struct span start);
/* From now on, the input reads as UTF-8. */
void text_encoding_decode_input(struct input *input);
/* Converts a whole file in memory to UTF-8. A NUL follows the text. */
void text_encoding_decode_buffer(struct buffer *text);
