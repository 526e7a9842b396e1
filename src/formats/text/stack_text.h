/*
 * The readers of the text formats that give each stack once, with a count. Each _detect() tells
 * whether a line is in its format.
 */
#pragma once

#include "formats/import.h"
#include "formats/text/line_reader.h"

bool folded_detect(struct line line);
MUST_CHECK struct error *folded_read(const struct import *import);

bool bpftrace_detect(struct line line);
MUST_CHECK struct error *bpftrace_read(const struct import *import);

/* bcc and DTrace. */
bool bcc_dtrace_detect(struct line line);
MUST_CHECK struct error *bcc_dtrace_read(const struct import *import);
