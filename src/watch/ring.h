/* The latest samples of an endless capture, and stretches of them in other forms. */
#pragma once

#include "analysis/sample_window.h"
#include "base/clock.h"
#include "capture/capture.h"
#include "model/collector.h"
#include "model/timeline.h"

/* A sample may be this old when it reaches the ring. */
#define RING_DELAY (100 * MILLISECOND)

/* The losses so far, each time that they changed. */
struct loss_mark {
	uint64_t time;
	uint64_t losses[LOSS_COUNT];
};

struct ring {
	struct profile profile;
	struct capture *capture;
	struct sample_window window; /* it has no samples of idle CPUs */
	struct collector collector;
	VECTOR(struct loss_mark) marks;
	uint64_t whole_from;  /* samples before this time have been dropped */
	uint64_t entry_count; /* that have come into the window */
	/* In these, a weighted sample counts as often as it stands for. */
	uint64_t sample_count;
	uint64_t cut_count;
	uint64_t not_sampled_count;
};

void ring_init(struct ring *ring);
void ring_deinit(struct ring *ring);

struct sample_sink ring_sink(struct ring *ring);
/* Call it about once a second. It drops what is older than `from`, and may change every id. */
void ring_tidy(struct ring *ring, uint64_t from);

/* Some of the samples, with a profile whose times and losses are theirs. It borrows from the ring.
 */
struct excerpt {
	struct profile profile;
	struct sample_window window;
};

/* Valid until the capture goes on. It waits a moment for names that are owed. */
void excerpt_init(struct excerpt *excerpt, struct ring *ring, uint64_t from, uint64_t until);
void excerpt_deinit(struct excerpt *excerpt);
/* Replaces the fact with that key, unless that is a note. */
void excerpt_set_metadata(struct excerpt *excerpt, struct ring *ring, const char *key,
			  const char *value);
/* Initializes and finishes the timeline. Its one measure is named "cpu", as profilers' stores
 * expect. */
void excerpt_make_timeline(struct excerpt *excerpt, struct timeline *timeline);
