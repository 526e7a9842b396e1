/*
 * Where one user-space channel's events go: its CTF stream, its contexts and its counts of losses.
 */
#pragma once

#include "formats/ctf/writer.h"
#include "trace/contexts.h"

struct loss {
	uint64_t count;
	uint64_t first_at;
	uint64_t last_at;
};

struct channel_sink {
	uint64_t id;
	struct ctf_channel *channel;
	struct context_set contexts;
	uint64_t lost[LOSS_CAUSE_COUNT];
	struct loss pending[LOSS_CAUSE_COUNT]; /* not yet written to the trace */
	struct ctf_data_stream *loss_streams[LOSS_CAUSE_COUNT];
};

/* The cause and the times may come from a program, and so may be anything. */
void channel_sink_count_lost(struct channel_sink *sink, uint32_t cause, struct loss loss);
/* Writes the pending losses to the trace. Call it at the end of each round of draining. */
void channel_sink_write_losses(struct channel_sink *sink);
