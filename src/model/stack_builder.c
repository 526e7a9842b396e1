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
	stack_id *stack = vector_slot(&builder->lone_frames, location);

	if (!*stack)
		*stack = profile_intern_stack(profile, 0, location);
	return *stack;
}

/* A stack mostly shares its outer frames with the one before it, and those need no lookup. */
static size_t count_shared(struct stack_builder *builder)
{
	const location_id *locations = builder->locations.items;
	size_t count = builder->locations.count;
	size_t depth = 0;

	vector_reserve(&builder->previous, count);
	vector_reserve(&builder->previous_locations, count);
	while (depth < MIN(count, builder->previous.count) &&
	       builder->previous_locations.items[depth] == locations[count - 1 - depth])
		depth++;
	return depth;
}

static struct stack key_at(const struct stack_builder *builder, size_t depth)
{
	return (struct stack){ depth ? builder->previous.items[depth - 1] : 0,
			       builder->locations.items[builder->locations.count - 1 - depth] };
}

static void remember(struct stack_builder *builder, size_t depth, struct stack key, stack_id id)
{
	builder->previous_locations.items[depth] = key.location;
	builder->previous.items[depth] = id;
	builder->previous.count = depth + 1;
}

stack_id stack_builder_find(struct stack_builder *builder, const struct profile *profile,
			    size_t *depth)
{
	size_t known = count_shared(builder);

	for (; known < builder->locations.count; known++) {
		struct stack key = key_at(builder, known);
		stack_id id = intern_table_find(&profile->stacks, &key, sizeof(key));

		if (id == profile->stacks.count)
			break;
		remember(builder, known, key, id);
	}
	*depth = known;
	return known ? builder->previous.items[known - 1] : 0;
}

stack_id stack_builder_finish(struct stack_builder *builder, struct profile *profile)
{
	size_t count = builder->locations.count;

	if (count == 1) {
		builder->locations.count = 0;
		return intern_lone_frame(builder, profile, builder->locations.items[0]);
	}
	for (size_t depth = count_shared(builder); depth < count; depth++) {
		struct stack key = key_at(builder, depth);

		remember(builder, depth, key,
			 profile_intern_stack(profile, key.caller, key.location));
	}
	builder->locations.count = 0;
	return count ? builder->previous.items[count - 1] : 0;
}
