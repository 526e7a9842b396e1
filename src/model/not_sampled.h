/* CPU time that the kernel charged to the target and no sample covers. It flows as samples do. */
#pragma once

#include "model/profile.h"

#define NOT_SAMPLED_NAME "[not sampled]"
/* Nobody knows where that time was spent. */
#define CPU_UNKNOWN UINT32_MAX

/*
 * Stands for `count` samples of the first event, which add up to `period` nanoseconds, some time
 * before `time`. The thread has a command's name, and -1 as an id that several tasks differ in.
 */
struct sample not_sampled_row(struct profile *profile, thread_id thread, uint64_t time,
			      uint64_t count, uint64_t period);
bool sample_is_not_sampled(const struct profile *profile, const struct sample *sample);
