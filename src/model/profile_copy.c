#include "model/profile_copy.h"

static string_id copy_string(struct profile_copy *copy, string_id id)
{
	return strings_intern(&copy->profile.strings, profile_text(copy->source, id));
}

void profile_copy_init(struct profile_copy *copy, const struct profile *source)
{
	struct profile *profile = &copy->profile;

	*copy = (struct profile_copy){ .source = source };
	profile_init(profile);
	vector_each(fact, &source->facts)
		vector_push(&profile->facts,
			    { copy_string(copy, fact->key), copy_string(copy, fact->value) });
	vector_each(event, &source->events)
		vector_push(&profile->events,
			    { copy_string(copy, event->name), event->frequency, event->period,
			      event->stack_limit, copy_string(copy, event->unit) });
	memcpy(profile->losses, source->losses, sizeof(profile->losses));
	profile->start_time = source->start_time;
	profile->end_time = source->end_time;
}

void profile_copy_deinit(struct profile_copy *copy)
{
	profile_deinit(&copy->profile);
	map_deinit(&copy->stacks);
	vector_deinit(&copy->path);
}

static location_id copy_location(struct profile_copy *copy, location_id id)
{
	const struct location *location = &copy->source->locations.items[id];
	struct module module = copy->source->modules.items[location->module];
	uint64_t function_start = location->address - location->function_offset;
	LOCAL_VECTOR(struct source_frame, frames);

	if (!id)
		return 0;
	module.path = copy_string(copy, module.path);
	module.build_id = copy_string(copy, module.build_id);
	module.problem = copy_string(copy, module.problem);
	location_id own = profile_intern_location(&copy->profile,
						  profile_intern_module(&copy->profile, module),
						  location->address, function_start);

	if (copy->profile.locations.items[own].frame_count || !location->frame_count)
		return own;
	for (uint32_t i = 0; i < location->frame_count; i++) {
		struct source_frame frame =
			copy->source->source_frames.items[location->first_frame + i];

		frame.function = copy_string(copy, frame.function);
		frame.file = copy_string(copy, frame.file);
		frame.declaration.file = copy_string(copy, frame.declaration.file);
		frame.declaration.signature = copy_string(copy, frame.declaration.signature);
		vector_push(&frames, frame);
	}
	profile_name_location(&copy->profile, own, function_start, frames.items, frames.count);
	return own;
}

static stack_id copy_stack(struct profile_copy *copy, stack_id id)
{
	const struct stack *stacks = copy->source->stacks.items;

	for (; id && !map_get(&copy->stacks, id); id = stacks[id].caller)
		vector_push(&copy->path, id);
	stack_id own = (stack_id)(uintptr_t)map_get(&copy->stacks, id);

	while (copy->path.count) {
		id = copy->path.items[--copy->path.count];
		own = profile_intern_stack(&copy->profile, own,
					   copy_location(copy, stacks[id].location));
		if (own)
			map_put(&copy->stacks, id, (void *)(uintptr_t)own);
	}
	return own;
}

struct sample profile_copy_sample(struct profile_copy *copy, const struct sample *sample)
{
	const struct thread *thread = &copy->source->threads.items[sample->thread];
	struct sample copied = *sample;

	copied.stack = copy_stack(copy, sample->stack);
	copied.thread = sample->thread
				? profile_intern_thread(&copy->profile, thread->pid, thread->tid,
							profile_text(copy->source, thread->name))
				: 0;
	return copied;
}
