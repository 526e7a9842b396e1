/*
 * One input, loaded whole: every sample, wait and event with its time. A timeline is built from
 * these.
 */
#pragma once

#include "analysis/trace/schedule.h"
#include "model/trace/nesting.h"

struct kept_event {
	uint64_t time;
	uint64_t first_value;
	uint32_t class;
	uint32_t cpu;
	thread_id thread;
	stack_id stack;
	label_set_id labels;
	bool is_cut;
	bool has_operands;
};

struct loaded_input {
	struct profile *profile;
	sample_vector samples;
	VECTOR(struct wait) waits;
	VECTOR(struct thread_totals) totals;
	VECTOR(struct cpu_run) runs;
	VECTOR(struct slice) slices;
	VECTOR(struct kept_event) events;
	VECTOR(uint64_t) values; /* text and enumerators are among the profile's strings */
	/* Of each event that has them, packed as in model/timeline/operands.h. */
	struct buffer operands;
	struct nesting spans;
	struct nesting calls;
	struct schedule schedule;
};

/* Borrows the profile. It must stay where it is from here on. */
void loaded_input_init(struct loaded_input *loaded_input, struct profile *profile);
void loaded_input_deinit(struct loaded_input *loaded_input);

struct sample_sink loaded_input_sink(struct loaded_input *loaded_input);
/* Closes what is open, works out when threads ran, and adds notes on what is lacking. */
void loaded_input_finish(struct loaded_input *loaded_input);
/* Hands on all but the events. */
void loaded_input_replay(const struct loaded_input *loaded_input, struct sample_sink sink);
