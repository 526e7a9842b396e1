/*
 * The flight recorder: an endless capture, and its latest samples in memory. Messages and the
 * manual call it the ring.
 */
#pragma once

#include "analysis/sample_window.h"
#include "base/clock.h"
#include "capture/capture.h"
#include "model/collector.h"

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
