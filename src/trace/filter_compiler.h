/* Compiles a --filter, in LTTng's filter language, to the bytecode that common/filter.h runs. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends the bytecode. An empty text has none. */
MUST_CHECK struct error *filter_compile(const char *text, struct buffer *code);
