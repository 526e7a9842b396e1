/*
 * Counts a profile's lost samples, cut stacks and unsymbolized frames, and explains each kind in a
 * sentence that says what to do about it.
 */
#pragma once

#include "base/buffer.h"
#include "model/wait.h"

/* A zeroed struct is empty. */
struct coverage {
	uint64_t samples; /* a weighted one as often as it counts */
	uint64_t of_first_event;
	uint64_t not_sampled; /* the samples that the rows of NOT_SAMPLED_NAME stand for */
	uint64_t unplaced;    /* those of them that a filter dropped for an unknown id */
	uint64_t waits;
	uint64_t sampled_waits; /* short waits, weighted for those dropped */
	uint64_t stackless_waits;
	uint64_t cuts[CUT_COUNT];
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

/* The share of stacks that are not cut. It is rounded down, so that 100.0 means every one. */
double coverage_whole_percent(const struct coverage *coverage);

typedef void (*sentence_sink)(void *context, const char *sentence);
/* Whether metadata with this key is a sentence that coverage_explain_notes() gives. */
bool coverage_is_note(const char *key);
/*
 * The recorder's notes on what it had to do without. *said counts the metadata entries that have
 * been looked at.
 */
void coverage_explain_notes(const struct profile *profile, size_t *said, sentence_sink say,
			    void *context);
/* What was lost while recording, and what a filter had to drop. */
void coverage_explain_losses(const struct coverage *coverage, const struct profile *profile,
			     sentence_sink say, void *context);
/* All the notes, and then the losses. Every command that reads a profile prints these. */
void coverage_explain_shortfall(const struct coverage *coverage, const struct profile *profile,
				sentence_sink say, void *context);
/* Sampled waits, and missing or cut stacks by their reason. */
void coverage_explain_stacks(const struct coverage *coverage, const struct profile *profile,
			     sentence_sink say, void *context);
/* The losses, and then the stacks. */
void coverage_explain_gaps(const struct coverage *coverage, const struct profile *profile,
			   sentence_sink say, void *context);
/* The binaries whose missing symbols affect the most stacks, and how to get the symbols. */
void coverage_explain_names(const struct coverage *coverage, const struct profile *profile,
			    sentence_sink say, void *context);
/* A sentence_sink for stderr. */
void say_to_user(void *context, const char *sentence);
