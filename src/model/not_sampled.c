#include "model/not_sampled.h"

stack_id not_sampled_stack(struct profile *profile)
{
	string_id name = strings_intern(&profile->strings, NOT_SAMPLED_NAME);
	module_id module = profile_intern_module(profile, (struct module){ .path = name });
	location_id location = profile_intern_named(profile, module,
						    &(struct source_frame){ .function = name }, 1);

	return profile_intern_stack(profile, 0, location);
}

struct sample not_sampled_row(struct profile *profile, thread_id thread, uint64_t time,
			      uint64_t count, uint64_t period)
{
	return (struct sample){ .time = time,
				.count = count,
				.period = period,
				.thread = thread,
				.stack = not_sampled_stack(profile),
				.cpu = CPU_UNKNOWN };
}

bool stack_is_not_sampled(const struct profile *profile, stack_id stack)
{
	return !strcmp(profile_function_at(profile, profile->stacks.items[stack].location),
		       NOT_SAMPLED_NAME);
}

bool module_is_not_sampled(const struct profile *profile, const struct module *module)
{
	return module->kind == MODULE_UNKNOWN &&
	       !strcmp(profile_text(profile, module->path), NOT_SAMPLED_NAME);
}
