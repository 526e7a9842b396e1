/* The text of `sonde dump`: a snapshot of each thread's stack. */
#pragma once

#include "base/output.h"
#include "model/profile.h"

struct thread_snapshot {
	int32_t pid;
	int32_t tid;
	thread_id thread;
	stack_id stack;	  /* 0 if none could be had */
	uint8_t activity; /* see struct stack_count */
	bool is_cut;
	bool holds_interpreter_lock;
};

typedef VECTOR(struct thread_snapshot) thread_snapshots;

struct thread_dump_style {
	bool shows_kernel;
};

/* A process's threads stand together. If there are several processes, each gets a heading. */
void thread_dump_write(const struct profile *profile, const thread_snapshots *threads,
		       struct thread_dump_style style, struct output *output);
