/* Decodes the blocks inside a recording's chunks. Private to the recording reader. */
#pragma once

#include "base/cursor.h"
#include "model/open_waits.h"
#include "recording/recorded_trace.h"

struct block_reader {
	struct profile *profile;
	struct sample_sink sink;
	struct recorded_trace *trace; /* may be NULL */
	/* How many rows the damage seen so far could have held. It bounds the gaps in tables. */
	uint64_t missing_row_allowance;
	bool finished;
	struct open_waits open_waits;
	VECTOR(bool) broken_stacks; /* by id: its outer frames were lost to damage */
};

void block_reader_deinit(struct block_reader *reader);
/* Applies each block of an unpacked chunk. Returns false at the first that makes no sense. */
bool block_reader_apply(struct block_reader *reader, struct cursor chunk);
