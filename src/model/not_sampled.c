#include "model/not_sampled.h"

struct sample not_sampled_row(struct profile *profile, thread_id thread, uint64_t time,
			      uint64_t count, uint64_t period)
{
	string_id name = strings_intern(&profile->strings, NOT_SAMPLED_NAME);
	module_id module = profile_intern_module(profile, (struct module){ .path = name });
	location_id location = profile_intern_named(profile, module,
						    &(struct source_frame){ .function = name }, 1);

	return (struct sample){ .time = time,
				.count = count,
				.period = period,
				.thread = thread,
				.stack = profile_intern_stack(profile, 0, location),
				.cpu = CPU_UNKNOWN };
}

bool sample_is_not_sampled(const struct profile *profile, const struct sample *sample)
{
	return sample->cpu == CPU_UNKNOWN &&
	       !strcmp(profile_function_at(profile, profile->stacks.items[sample->stack].location),
		       NOT_SAMPLED_NAME);
}
