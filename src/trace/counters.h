/* Sonde's side of a user's counters: what the pools hold, and what programs have dropped. */
#pragma once

#include "trace/drainer/channel_sink.h"

struct counters_file {
	struct counters *shared; /* NULL while the user has none */
	uint64_t inode;
};

/* Maps the one that is in the runtime folder now. True if that is another than before. */
bool counters_follow(struct counters_file *file, int rundir);
void counters_deinit(struct counters_file *file);

/* For the memory of one of the user's pools, which has just been removed. */
void counters_give_back(const struct counters_file *file, const char *pool, uint64_t size);
/* Sets right what the pools in that folder hold. */
void counters_measure(const struct counters_file *file, int pools);
/* Counts in the sink what has been dropped beyond `passed`, and raises that. */
void counters_pass_losses(const struct counters_file *file, enum author author,
			  struct channel_sink *sink, uint64_t passed[LOSS_CAUSE_COUNT]);
/* Frees those of the channels that have gone. */
void counters_keep_only(const struct counters_file *file, enum author author,
			const uint64_t *channels, size_t count);
