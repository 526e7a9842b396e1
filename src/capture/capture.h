/*
 * A live capture: opens perf events and BPF programs on a target, drains their rings, and delivers
 * unwound samples and waits to a sink, with their stacks interned in a profile. One thread drives
 * it.
 */
#pragma once

#include "capture/sampling.h"
#include "capture/target/target.h"
#include "model/id_visitor.h"

struct capture;

/*
 * Borrows all that it is given. `child` is the pid of the command that is held before its exec, if
 * that is the target, or else 0. It takes the best way of copying stacks that is allowed, and notes
 * in the profile what is lacking.
 */
MUST_CHECK struct error *capture_create(const struct target *target, int child,
					const struct sampling_request *request,
					struct profile *profile, struct sample_sink sink,
					struct capture **capture);
/* Leaves nothing in the kernel. */
void capture_destroy(struct capture *capture);

/* Sampling begins now, or in a step after the request's delay. */
void capture_start(struct capture *capture);
bool capture_has_begun(const struct capture *capture);
/* Waits until the rings need it, `wake_fd` is readable or `deadline` passes; then drains them. */
void capture_step(struct capture *capture, int wake_fd, uint64_t deadline);
/* Call about twice a second. Brings the losses and end time in the profile up to date. */
void capture_refresh(struct capture *capture);
/* Ends sampling, drains what is left, and adds the remarks on how the target spent its time. */
void capture_stop(struct capture *capture);
/*
 * For --switch-output, these two divide a capture that has begun into parts, and sampling goes on.
 * The first ends the part now: it drains what was sampled until then, and adds the part's totals
 * and remarks.
 */
void capture_end_part(struct capture *capture);
/*
 * Makes the profile's times, losses and metadata those of a part that begins where the last has
 * ended. The waits that are under way then follow from capture_report_waits().
 */
void capture_begin_part(struct capture *capture);
/* Reports every wait that is under way as an open wait, from its true start. */
void capture_report_waits(struct capture *capture);
/*
 * Reads what JITs have added to their lists of code, and visits the locations that are not
 * yet symbolized.
 */
void capture_visit_unsymbolized(struct capture *capture,
				void (*visit)(void *context, location_id *id), void *context);
/*
 * Waits up to `timeout` nanoseconds for the symbolizer's thread. Returns whether it has finished.
 */
bool capture_await_symbols(struct capture *capture, uint64_t timeout);
/* For model/collector.h, between two steps. */
void capture_visit_ids(struct capture *capture, const struct id_visitor *visitor);
struct resolver *capture_resolver(struct capture *capture);
