/*
 * The buffer of a channel in snapshot mode: its latest CTF packets, which stay in memory until a
 * snapshot writes them out.
 */
#pragma once

#include "formats/ctf/writer.h"

/*
 * Drops the oldest packets, of whichever data stream, until the rest fit the channel's
 * `snapshot_size`.
 */
void ctf_snapshot_trim(struct ctf_channel *channel);
/*
 * Writes a file for each data stream, as part of the trace with that UUID. Returns 0 or an errno.
 */
int ctf_snapshot_save(struct ctf_channel *channel, const uint8_t *uuid, int folder,
		      uint64_t most_bytes);
