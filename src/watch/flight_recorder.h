/*
 * The flight recorder: an endless capture, and its latest samples in memory. Messages and the
 * manual call it the ring.
 */
#pragma once

#include "analysis/sample_window.h"
#include "base/clock.h"
#include "capture/capture.h"
#include "model/collector.h"
#include "model/timeline.h"

/* A sample may be this old when it reaches the flight recorder. */
#define SAMPLE_DELAY (100 * MILLISECOND)

/* The running totals of losses, at a time when they changed. */
struct loss_mark {
	uint64_t time;
	uint64_t losses[LOSS_COUNT];
};

struct flight_recorder {
	struct profile profile;
	struct capture *capture;
	struct sample_window window; /* without the samples of idle CPUs */
	struct collector collector;
	VECTOR(struct loss_mark) marks;
	uint64_t whole_from;  /* samples before this time have been dropped */
	uint64_t entry_count; /* how many samples have come into the window */
	/* In these totals, a sample counts with its weight. */
	uint64_t sample_count;
	uint64_t cut_count;
	uint64_t not_sampled_count;
};

void flight_recorder_init(struct flight_recorder *recorder);
void flight_recorder_deinit(struct flight_recorder *recorder);

struct sample_sink flight_recorder_sink(struct flight_recorder *recorder);
/* Call it about once a second. Drops the samples before `from`, and may renumber every id. */
void flight_recorder_trim(struct flight_recorder *recorder, uint64_t from);

/*
 * A time range of the flight recorder's samples, with a profile that has the range's times and
 * losses. It borrows the recorder's tables.
 */
struct excerpt {
	struct profile profile;
	struct sample_window window;
};

/* The excerpt is valid until the capture's next step. Waits briefly for the symbolizer. */
void excerpt_init(struct excerpt *excerpt, struct flight_recorder *recorder, uint64_t from,
		  uint64_t until);
void excerpt_deinit(struct excerpt *excerpt);
/* Replaces the metadata entry that has the key, or adds one. A note is always added. */
void excerpt_set_metadata(struct excerpt *excerpt, struct flight_recorder *recorder,
			  const char *key, const char *value);
/* Initializes and finishes the timeline. Its one measure is named "cpu", as profilers' stores
 * expect. */
void excerpt_make_timeline(struct excerpt *excerpt, struct timeline *timeline);
