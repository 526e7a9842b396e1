/*
 * The filters of report, flame and the other views (--pid, --tid, --cpu, --comms, --dsos,
 * --symbols, --time), on samples and frames.
 */
#pragma once

#include "analysis/frames.h"

struct hidden_parts {
	bool hides_idle;
	bool hides_user; /* samples that ended there, and such rows of a table */
	bool hides_kernel;
};

/* An empty list allows all, so all zeroes filters nothing. */
struct filter {
	id_vector pids; /* sorted */
	id_vector tids;
	id_vector cpus;
	text_vector thread_names;
	text_vector libraries;
	text_vector symbols;
	uint64_t from;	/* nanoseconds since the recording began */
	uint64_t until; /* 0 for the end */
	bool needs_interpreter_lock;
	struct hidden_parts hides;
	struct arena texts;
};

void filter_deinit(struct filter *filter);

/* As a CPU, it passes every filter. */
#define CPU_ANY (UINT32_MAX - 1)

bool filter_accepts_task(const struct filter *filter, const struct profile *profile, thread_id id,
			 uint32_t cpu);
/* By task, CPU and time: all that is known as the sample goes by. */
bool filter_accepts_sample(const struct filter *filter, const struct profile *profile,
			   const struct sample *sample);
/* Whether it is time that was not sampled, and fails only for a CPU or an id that is unknown. */
bool filter_cannot_place(const struct filter *filter, const struct profile *profile,
			 const struct sample *rejected);
/* By library and symbol, which are known only at the end. */
bool filter_accepts_frame(const struct filter *filter, const struct frame_cache *cache,
			  const struct frame *frame);
bool filter_accepts_any_frame(const struct filter *filter, const struct frame_cache *cache,
			      const frame_vector *frames);
