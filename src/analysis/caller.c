#include "analysis/caller.h"

#include "model/not_sampled.h"

string_id caller_of_stack(struct frame_cache *cache, stack_id stack)
{
	const struct profile *profile = cache->profile;
	enum frame_origin best = ORIGIN_UNKNOWN;
	string_id name = 0;

	if (stack_is_not_sampled(profile, stack))
		return frame_cache_intern(cache, NOT_SAMPLED_NAME);
	for (; stack && best < ORIGIN_USER; stack = profile->stacks.items[stack].caller) {
		struct frame_range range =
			frames_of_location(cache, profile->stacks.items[stack].location);

		for (uint32_t i = 0; i < range.count; i++) {
			const struct frame *frame = &cache->frames.items[range.first + i];

			if (frame->role.origin > best) {
				best = frame->role.origin;
				name = frame->name;
			}
		}
	}
	return name ? name : frame_cache_intern(cache, NO_STACK_NAME);
}
