/* How complete a profile is, in sentences that say what to do about each gap. */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

/* All zeroes has seen no samples. */
struct coverage {
	uint64_t samples;
	uint64_t cuts[CUT_COUNT];
	uint64_t busy_period; /* of the first event, outside the idle threads */
	uint64_t idle_period;
	VECTOR(uint64_t) by_stack;
};

void coverage_deinit(struct coverage *coverage);
void coverage_add(struct coverage *coverage, const struct profile *profile,
		  const struct sample *sample);

/* Rounded down, so that 100.0 means every one. */
double coverage_whole_percent(const struct coverage *coverage);

typedef void (*sentence_sink)(void *context, const char *sentence);
/* What the recorder had to do without. */
void coverage_explain_notes(const struct profile *profile, sentence_sink say, void *context);
/* Losses, and cut stacks by their reason. */
void coverage_explain_gaps(const struct coverage *coverage, const struct profile *profile,
			   sentence_sink say, void *context);
/* The files whose missing names matter most. */
void coverage_explain_names(const struct coverage *coverage, const struct profile *profile,
			    sentence_sink say, void *context);
/* A sentence_sink for stderr. */
void say_to_user(void *context, const char *sentence);
