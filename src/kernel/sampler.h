/* The BPF programs that copy stacks, and the ring that all of them write to. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "kernel/bpf/sampler_abi.h"

struct sampler;
struct bpf_object;

typedef VECTOR(const struct sampler_piece *) sampler_pieces;

/* The error's message is a reason that can follow "because", with the fix. */
MUST_CHECK struct error *sampler_create(size_t cpu_count, struct sampler **sampler);
void sampler_destroy(struct sampler *sampler);

/* Loads an instance for the event, stack limit and cgroup in `settings`. The sampler owns it. */
MUST_CHECK struct error *sampler_add_program(struct sampler *sampler,
					     struct sampler_settings settings, int *program);

/* Loads any opened object that includes stack_copy.h. The sampler takes it over, even on failure.
 */
MUST_CHECK struct error *sampler_load(struct sampler *sampler, struct bpf_object *object,
				      struct sampler_settings settings);

/* Readable when the ring is filling up. */
int sampler_poll_fd(const struct sampler *sampler);
/* Notes how much there is to read now. */
void sampler_refresh(struct sampler *sampler);
/* The oldest sample; NULL at the end, or while it is still being written. */
const struct sampler_head *sampler_peek(struct sampler *sampler);
/* Whether all that the last refresh saw has been read. */
bool sampler_is_drained(const struct sampler *sampler);
/* The stack of the sample last peeked at, valid until it is consumed. */
const sampler_pieces *sampler_gather(struct sampler *sampler, const struct sampler_head *head);
void sampler_consume(struct sampler *sampler);

/* Copies more of this thread's stack from now on. Returns false if it is at the limit. */
bool sampler_extend_reach(struct sampler *sampler, uint32_t kernel_tid);
/* Captures this process's Python frames with each of its stacks, until it is removed. */
bool sampler_add_python(struct sampler *sampler, int32_t pid, const struct python_process *process);
void sampler_remove_python(struct sampler *sampler, int32_t pid,
			   const struct python_process *process);

/* What found the ring full. */
struct sampler_losses {
	uint64_t samples;
	uint64_t waits;
};

/* `sampler` may be NULL. */
struct sampler_losses sampler_losses(const struct sampler *sampler);
