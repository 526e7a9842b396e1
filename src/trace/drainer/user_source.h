/* A session's user-space source: finds the pools of all its programs, and merges their records. */
#pragma once

#include "base/heap.h"
#include "trace/drainer/pool_reader.h"
#include "trace/pool_counters.h"
#include "trace/untraced.h"

struct traced_user {
	uint32_t id;
	enum session_owner owner;
	int pools;		 /* the user's POOL_FOLDER, or -1 */
	uint64_t shared_control; /* the inode of the control file that has root's rule table */
	struct counters_file counters;
	/* The losses that have been passed from `counters` to each sink. */
	uint64_t passed_losses[MOST_CHANNELS][LOSS_CAUSE_COUNT];
};

struct user_source {
	int rundir;  /* borrowed */
	int inotify; /* readable when there may be a new pool; or -1 */
	bool uses_cycles;
	uint64_t next_reclaim;
	struct untraced_list untraced;
	struct cycle_clock clock;
	struct channel_sink sinks[MOST_CHANNELS];
	size_t sink_count;
	VECTOR(struct traced_user) users;
	VECTOR(struct pool_reader *) pools;
	struct map by_name;
	chunk_slice_vector slices;
	struct buffer batch;
	heap_vector heap;
};

void user_source_init(struct user_source *source, int rundir, const struct session_config *config);
void user_source_deinit(struct user_source *source);

/* Finds new pools, and notes those whose process has gone. */
void user_source_scan(struct user_source *source);

struct drain_result {
	size_t size;
	uint64_t backlog_since; /* of the oldest records that are left; UINT64_MAX if none are */
};

/* Moves a batch of the oldest records to the trace's writer, in the order of their times. */
struct drain_result user_source_drain(struct user_source *source);
/*
 * Call it once that batch is in the checkpoint. Releases the chunks, reclaims their memory, and
 * deletes the drained pools of processes that have gone.
 */
void user_source_release(struct user_source *source);
