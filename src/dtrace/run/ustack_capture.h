/*
 * Captures the user stacks for ustack(), and tracks the mappings for usym() and its like. A firing
 * ends with a tail call to the sampler's BPF stack copier, and the profiler's unwinder takes the
 * copy.
 */
#pragma once

#include "dtrace/run/loader.h"
#include "model/id_visitor.h"

struct d_ustack_capture;

/* A user stack, which belongs to the latest firing of its thread before `time`. */
struct d_user_stack {
	uint64_t time;
	int32_t tid;
	uint32_t cpu;
	uint32_t context;
	stack_id id;
	bool is_cut;
	bool was_taken;
};

struct d_stack_sink {
	void (*accept)(void *context, struct d_user_stack stack);
	/* The mappings are about to change as they did at `time`, so earlier addresses must be
	 * located now. */
	void (*catch_up)(void *context, uint64_t time);
	void *context;
};

/*
 * It tracks each process in which a clause that reads user code can fire, and none if there is no
 * such clause. Stacks and locations go into `profile`. Destroy it even after a failure.
 */
MUST_CHECK struct error *d_ustack_capture_create(const struct d_loader *loader,
						 struct profile *profile, struct d_stack_sink sink,
						 struct d_ustack_capture **ustacks);
void d_ustack_capture_destroy(struct d_ustack_capture *ustacks);

/* Waits until `wake_fd` is readable or `deadline` passes, and takes the stacks that have come. */
void d_ustack_capture_step(struct d_ustack_capture *ustacks, int wake_fd, uint64_t deadline);
/* Whether every location so far has been symbolized. Large files take seconds. */
bool d_ustack_capture_await_symbols(struct d_ustack_capture *ustacks, uint64_t timeout);
/* Call it while the process lives. */
location_id d_ustack_capture_locate(struct d_ustack_capture *ustacks, int32_t pid, uint64_t address,
				    uint64_t time);
void d_ustack_capture_visit_ids(struct d_ustack_capture *ustacks, const struct id_visitor *visitor);
/* Says how many stacks were lost or cut, and what else the capture lacked. */
void d_ustack_capture_report(struct d_ustack_capture *ustacks);
