/* Lists all of a JVM's generated code, as the lines of a perf map. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum unfolding {
	UNFOLD_NOTHING,
	UNFOLD_INNERMOST, /* "inner in outer" */
	UNFOLD_ALL,	  /* "outer->middle->inner" */
};

/* All zeroes gives "Ljava/lang/String;::hashCode" for each compiled method. */
struct code_list_style {
	enum unfolding unfolding;
	bool shows_signatures;
	bool shows_dots;
	bool shows_lines;
};

MUST_CHECK struct error *code_list_write(int32_t pid, struct code_list_style style,
					 struct buffer *out);
