#include "model/stack_builder.h"

void stack_builder_deinit(struct stack_builder *builder)
{
	vector_deinit(&builder->locations);
	vector_deinit(&builder->lone_frames);
	vector_deinit(&builder->previous);
	vector_deinit(&builder->previous_locations);
}

static stack_id intern_lone_frame(struct stack_builder *builder, struct profile *profile,
				  location_id location)
{
	while (builder->lone_frames.count <= location)
		vector_push(&builder->lone_frames, 0);
	if (!builder->lone_frames.items[location])
		builder->lone_frames.items[location] = profile_intern_stack(profile, 0, location);
	return builder->lone_frames.items[location];
}

/* A stack mostly shares its outer frames with the one before it, and those need no lookup. */
stack_id stack_builder_finish(struct stack_builder *builder, struct profile *profile)
{
	const location_id *locations = builder->locations.items;
	size_t count = builder->locations.count;
	size_t depth = 0;

	builder->locations.count = 0;
	if (count == 1)
		return intern_lone_frame(builder, profile, locations[0]);
	vector_reserve(&builder->previous, count);
	vector_reserve(&builder->previous_locations, count);
	stack_id *stacks = builder->previous.items;

	while (depth < MIN(count, builder->previous.count) &&
	       builder->previous_locations.items[depth] == locations[count - 1 - depth])
		depth++;
	if (depth < count)
		builder->previous.count = count;
	for (; depth < count; depth++) {
		builder->previous_locations.items[depth] = locations[count - 1 - depth];
		stacks[depth] = profile_intern_stack(profile, depth ? stacks[depth - 1] : 0,
						     locations[count - 1 - depth]);
	}
	return count ? stacks[count - 1] : 0;
}
