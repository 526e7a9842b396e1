/* A channel's history: its latest packets, which stay in memory until a snapshot asks for them. */
#pragma once

#include "formats/ctf/writer.h"

/* Drops the oldest packets, of whichever lane, until the rest fit the channel's `snapshot_size`. */
void ctf_snapshot_trim(struct ctf_channel *channel);
/* Writes a file for each lane, as part of the trace with that UUID. Returns 0 or an errno. */
int ctf_snapshot_save(struct ctf_channel *channel, const uint8_t *uuid, int folder,
		      uint64_t most_bytes);
