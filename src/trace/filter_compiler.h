/* Compiles a --filter, which is written in LTTng's language, for common/filter.h. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends the code. An empty text has none. */
MUST_CHECK struct error *filter_compile(const char *text, struct buffer *code);
