/* How complete a profile is, in sentences that say what to do about each gap. */
#pragma once

#include "base/buffer.h"
#include "model/wait.h"

/* All zeroes has seen no samples. */
struct coverage {
	uint64_t samples;
	uint64_t waits;
	uint64_t sampled_waits; /* that stand for others too */
	uint64_t stackless_waits;
	uint64_t cuts[CUT_COUNT];
	uint64_t busy_period; /* of the first event, outside the idle threads */
	uint64_t idle_period;
	VECTOR(uint64_t) by_stack;
};

void coverage_deinit(struct coverage *coverage);
void coverage_add(struct coverage *coverage, const struct profile *profile,
		  const struct sample *sample);
void coverage_add_wait(struct coverage *coverage, const struct wait *wait);

static inline uint64_t coverage_stacks(const struct coverage *coverage)
{
	return coverage->samples + coverage->waits - coverage->stackless_waits;
}

/* Rounded down, so that 100.0 means every one. */
double coverage_whole_percent(const struct coverage *coverage);

typedef void (*sentence_sink)(void *context, const char *sentence);
/* What the recorder had to do without. *said counts the facts that have been looked at. */
void coverage_explain_notes(const struct profile *profile, size_t *said, sentence_sink say,
			    void *context);
/* Losses, and cut stacks by their reason. */
void coverage_explain_gaps(const struct coverage *coverage, const struct profile *profile,
			   sentence_sink say, void *context);
/* The files whose missing names matter most. */
void coverage_explain_names(const struct coverage *coverage, const struct profile *profile,
			    sentence_sink say, void *context);
/* A sentence_sink for stderr. */
void say_to_user(void *context, const char *sentence);
