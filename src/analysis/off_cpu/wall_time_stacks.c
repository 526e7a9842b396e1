#include "analysis/off_cpu/wall_time_stacks.h"

#include "analysis/caller.h"

static stack_id add_frame(struct profile *profile, stack_id stack, module_id module,
			  struct source_frame frame)
{
	return profile_intern_stack(profile, stack,
				    profile_intern_named(profile, module, &frame, 1));
}

static stack_id add_pseudo_frame(struct profile *profile, stack_id stack, const char *text)
{
	string_id name = strings_intern(&profile->strings, text);
	module_id pseudo_frames = profile_intern_module(
		profile, (struct module){ .path = strings_intern(&profile->strings, "[label]") });

	return add_frame(profile, stack, pseudo_frames, (struct source_frame){ .function = name });
}

/*
 * Appends a location to a reversed stack. A location's inlined frames have a fixed order, so each
 * gets a location of its own.
 */
static stack_id add_mirrored(struct profile *profile, stack_id stack, location_id id,
			     bool shows_inlined)
{
	struct location location = profile->locations.items[id];
	struct module mirror = profile->modules.items[location.module];

	if (location.frame_count < 2 || !shows_inlined)
		return profile_intern_stack(profile, stack, id);
	/* The mirror's made-up addresses must not be taken for those of the file. */
	mirror.addressing = ADDRESS_OPAQUE;
	module_id module = profile_intern_module(profile, mirror);

	for (uint32_t i = location.first_frame; i < location.first_frame + location.frame_count;
	     i++)
		stack = add_frame(profile, stack, module, profile->source_frames.items[i]);
	return stack;
}

/*
 * Appends the waker's stack in reverse, as bcc's offwaketime does, so that the two stacks meet at
 * the wake-up.
 */
static stack_id add_waker(struct profile *profile, stack_id stack, const struct wall_time_row *row,
			  bool shows_inlined)
{
	stack = add_pseudo_frame(profile, stack, WAKER_DIVIDER);
	for (stack_id id = row->waker_stack; id; id = profile->stacks.items[id].caller)
		stack = add_mirrored(profile, stack, profile->stacks.items[id].location,
				     shows_inlined);
	if (row->is_waker_cut)
		stack = add_pseudo_frame(profile, stack, CUT_FRAME_NAME);
	return add_pseudo_frame(profile, stack,
				profile_text(profile, profile->threads.items[row->waker].name));
}

stack_id wall_time_stack_build(const struct wall_time *wall_time, const struct wall_time_row *row,
			       bool is_runnable)
{
	struct profile *profile = wall_time->profile;
	stack_id stack = row->stack ? row->stack : add_pseudo_frame(profile, 0, NO_STACK_NAME);

	if (!row->activity)
		return stack;
	AUTO_FREE char *reason = string_format("[%s]", activity_name(row->activity));

	stack = add_pseudo_frame(profile, stack, reason);
	if (is_runnable)
		return row->activity - 1 == REASON_PREEMPTED
			       ? stack
			       : add_pseudo_frame(profile, stack, RUN_QUEUE_NAME);
	return wall_time->options.shows_wakers && row->waker
		       ? add_waker(profile, stack, row, wall_time->options.shows_inlined)
		       : stack;
}
