/*
 * An excerpt: a time range of the flight recorder's samples, to be saved, served or pushed. Its
 * profile has the range's times and losses, and borrows the recorder's tables.
 */
#pragma once

#include "model/timeline/timeline.h"
#include "watch/flight_recorder.h"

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
