/* Reads the text that `perf script` prints, whichever fields it was asked for. */
#pragma once

#include "formats/import.h"
#include "formats/text/line_reader.h"

bool perf_script_detect(struct line line);
/* How many lines of `rest` belong to `line`: --header prints the newlines in perf's arguments. */
size_t perf_script_continued_lines(struct line line, struct span rest);
MUST_CHECK struct error *perf_script_read(const struct import *import);
