/* The readers of the text formats that give each stack once, with a count. */
#pragma once

#include "formats/import.h"
#include "formats/text/line_reader.h"

bool folded_claims(struct line line);
MUST_CHECK struct error *folded_read(const struct import *import);

bool bpftrace_claims(struct line line);
MUST_CHECK struct error *bpftrace_read(const struct import *import);

/* bcc and DTrace. */
bool stack_blocks_claims(struct line line);
MUST_CHECK struct error *stack_blocks_read(const struct import *import);
