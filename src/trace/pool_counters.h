/*
 * Each user's traced programs share one file of counters with the drainers: how much shared memory
 * their pools (event buffers) hold, and how many events they have discarded. This reads and
 * corrects that file.
 */
#pragma once

#include "trace/drainer/channel_sink.h"

struct counters_file {
	struct counters *shared; /* NULL while the user has none */
	uint64_t inode;
};

/* Maps the counters file that is in the rundir now. True if that is another file than before. */
bool counters_follow(struct counters_file *file, int rundir);
void counters_deinit(struct counters_file *file);

/* Credits the memory of one of the user's pools, which has just been removed. */
void counters_give_back(const struct counters_file *file, const char *pool, uint64_t size);
/* Corrects the memory accounts by the sizes of the files in the folder `pools`. */
void counters_measure(const struct counters_file *file, int pools);
/* Adds to the sink the events that were discarded beyond `passed`, and updates `passed`. */
void counters_pass_losses(const struct counters_file *file, enum session_owner owner,
			  struct channel_sink *sink, uint64_t passed[LOSS_CAUSE_COUNT]);
/* Frees the loss counters of all the owner's channels but these. */
void counters_keep_only(const struct counters_file *file, enum session_owner owner,
			const uint64_t *channels, size_t count);
