/*
 * The [not sampled] rows: CPU time that the kernel charged to the target and no sample covers.
 * They go into a sink as pseudo-samples.
 */
#pragma once

#include "model/profile.h"

#define NOT_SAMPLED_NAME "[not sampled]"

/*
 * Stands for `count` samples of the first event, which add up to `period` nanoseconds, some time
 * before `time`. The thread has a command's name, and -1 as an id that several tasks differ in.
 * Its CPU is CPU_UNKNOWN.
 */
struct sample not_sampled_row(struct profile *profile, thread_id thread, uint64_t time,
			      uint64_t count, uint64_t period);
/* The stack of such a row. Its one frame has a module of its own. */
stack_id not_sampled_stack(struct profile *profile);

bool stack_is_not_sampled(const struct profile *profile, stack_id stack);
bool module_is_not_sampled(const struct profile *profile, const struct module *module);

static inline bool sample_is_not_sampled(const struct profile *profile, const struct sample *sample)
{
	return sample->cpu == CPU_UNKNOWN && stack_is_not_sampled(profile, sample->stack);
}
