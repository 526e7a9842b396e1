/*
 * Steps of the wall clock during a trace, as entries in the `env` block of its CTF metadata.
 *
 * A trace counts CLOCK_MONOTONIC, and has one offset from that to the date. Setting the wall clock,
 * or suspending the machine, changes the true offset. Moving the events' timestamps with it would
 * break their order and durations, so the timestamps stay, and each step is recorded in the
 * metadata. An event would not do: a snapshot's buffer overwrites events, and they count as fired.
 */
#pragma once

#include "base/buffer.h"
#include "formats/ctf/metadata.h"

#define CTF_MOST_CLOCK_STEPS 64

struct ctf_clock_step {
	uint64_t earliest; /* it came between these two times of the trace's clock */
	uint64_t latest;
	uint64_t offset_before; /* from 1970 to that clock's zero */
	uint64_t offset_after;
	bool is_suspend;
};

/* In the order of their times. */
struct ctf_clock_steps {
	uint32_t count;
	struct ctf_clock_step items[CTF_MOST_CLOCK_STEPS];
};

/* As lines of an `env` block. */
void ctf_clock_steps_describe(const struct ctf_clock_steps *steps, struct buffer *text);
/* NULL if the trace has none. The metadata owns them. */
const struct ctf_clock_steps *ctf_clock_steps_read(struct ctf_metadata *metadata);

/*
 * The clock's offset from 1970 at `time`; there must be at least one step. If `time` may be on
 * either side of a step, it gives the earlier offset and returns false.
 */
bool ctf_clock_steps_offset_at(const struct ctf_clock_steps *steps, uint64_t time,
			       uint64_t *offset);
