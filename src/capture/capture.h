/* Samples a target on the running kernel, into a profile and a sink. One thread drives it. */
#pragma once

#include "capture/sampling.h"
#include "capture/target.h"
#include "model/id_visitor.h"

struct capture;

/*
 * Borrows all that it is given. `child` is the held command, if that is the target, or else 0.
 * It takes the best way of copying stacks that is allowed, and notes in the profile what is
 * lacking.
 */
MUST_CHECK struct error *capture_create(const struct target *target, int child,
					const struct sampling_request *request,
					struct profile *profile, struct sample_sink sink,
					struct capture **capture);
/* Leaves nothing in the kernel. */
void capture_destroy(struct capture *capture);

/* Sampling begins now, or in a step after the request's delay. */
void capture_start(struct capture *capture);
/* Waits until the rings need it, `wake_fd` is readable or `deadline` passes; then drains them. */
void capture_step(struct capture *capture, int wake_fd, uint64_t deadline);
/* Call about twice a second. Brings the losses and end time in the profile up to date. */
void capture_tidy(struct capture *capture);
/* Ends sampling, drains what is left, and adds the remarks on how the target spent its time. */
void capture_stop(struct capture *capture);
/* Waits up to `patience` nanoseconds for the names still owed. Returns whether all have come. */
bool capture_await_names(struct capture *capture, uint64_t patience);
/* For a collection, between two steps. The capture must not record waits. */
void capture_visit_ids(struct capture *capture, const struct id_visitor *visitor);
struct resolver *capture_resolver(struct capture *capture);
