#include "model/profile_copy.h"

#include "model/roles.h"

/* An id that is not copied would stand for something else in the copy: a wrong name. */
#define COPIED_IN_FULL(type, size)                                                                 \
	_Static_assert(sizeof(type) == (size), #type " has changed; copy its new ids below")

COPIED_IN_FULL(struct module, 56);
COPIED_IN_FULL(struct source_frame, 36);
COPIED_IN_FULL(struct location, 24);
COPIED_IN_FULL(struct stack, 8);
COPIED_IN_FULL(struct thread, 28); /* no trace's threads are copied */
COPIED_IN_FULL(struct event, 40);
COPIED_IN_FULL(struct metadata_entry, 8);
COPIED_IN_FULL(struct sample, 48);
COPIED_IN_FULL(struct label, 24);

static uint32_t look_up(const id_vector *map, uint32_t id)
{
	return vector_at_or_zero(map, id);
}

static void remember(id_vector *map, uint32_t id, uint32_t own)
{
	*vector_slot(map, id) = own;
}

static string_id copy_string(struct profile_copy *copy, string_id id)
{
	if (id && !look_up(&copy->strings, id))
		remember(&copy->strings, id,
			 strings_intern(&copy->profile.strings, profile_text(copy->source, id)));
	return look_up(&copy->strings, id);
}

void profile_copy_update_progress(struct profile_copy *copy)
{
	const struct profile *source = copy->source;
	struct profile *profile = &copy->profile;

	for (size_t i = profile->metadata.count; i < source->metadata.count; i++)
		vector_push(&profile->metadata,
			    { copy_string(copy, source->metadata.items[i].key),
			      copy_string(copy, source->metadata.items[i].value) });
	memcpy(profile->losses, source->losses, sizeof(profile->losses));
	profile->start_time = source->start_time;
	profile->end_time = source->end_time;
}

void profile_copy_init(struct profile_copy *copy, const struct profile *source)
{
	struct profile *profile = &copy->profile;

	*copy = (struct profile_copy){ .source = source };
	profile_init(profile);
	copy->labels = (struct label_copier){ &source->label_sets,
					      &source->strings,
					      { &profile->label_sets, &profile->strings },
					      .intern = strings_intern };
	profile_copy_update_progress(copy);
	vector_each(event, &source->events)
		vector_push(&profile->events,
			    { copy_string(copy, event->name), event->frequency, event->period,
			      event->stack_limit, copy_string(copy, event->unit),
			      copy_string(copy, event->format) });
}

void profile_copy_deinit(struct profile_copy *copy)
{
	profile_deinit(&copy->profile);
	vector_deinit(&copy->strings);
	vector_deinit(&copy->modules);
	vector_deinit(&copy->locations);
	vector_deinit(&copy->stacks);
	vector_deinit(&copy->threads);
	label_copier_deinit(&copy->labels);
	vector_deinit(&copy->path);
	vector_deinit(&copy->frames);
}

static struct module module_for_copy(struct profile_copy *copy, module_id id)
{
	struct module module = copy->source->modules.items[id];

	module.path = copy_string(copy, module.path);
	module.build_id = copy_string(copy, module.build_id);
	module.problem = copy_string(copy, module.problem);
	return module;
}

static module_id copy_module(struct profile_copy *copy, module_id id)
{
	if (id && !look_up(&copy->modules, id))
		remember(&copy->modules, id,
			 profile_intern_module(&copy->profile, module_for_copy(copy, id)));
	return look_up(&copy->modules, id);
}

static void copy_frames(struct profile_copy *copy, const struct location *location)
{
	copy->frames.count = 0;
	for (uint32_t i = 0; i < location->frame_count; i++) {
		struct source_frame frame =
			copy->source->source_frames.items[location->first_frame + i];

		frame.function = copy_string(copy, frame.function);
		frame.file = copy_string(copy, frame.file);
		frame.declaration.file = copy_string(copy, frame.declaration.file);
		frame.declaration.signature = copy_string(copy, frame.declaration.signature);
		vector_push(&copy->frames, frame);
	}
}

/* Such a location's address is a hash of its frames' string ids, which differ in the copy. */
static bool was_interned_by_name(const struct profile *profile, const struct location *location)
{
	const struct module *module = &profile->modules.items[location->module];

	return location->frame_count && module->addressing == ADDRESS_OPAQUE &&
	       module->kind != MODULE_KERNEL;
}

static location_id add_location(struct profile_copy *copy, const struct location *location)
{
	struct profile *profile = &copy->profile;
	module_id module = copy_module(copy, location->module);
	uint64_t function_start = location->address - location->function_offset;

	copy_frames(copy, location);
	if (was_interned_by_name(copy->source, location))
		return profile_intern_named(profile, module, copy->frames.items,
					    copy->frames.count);
	location_id own =
		profile_intern_location(profile, module, location->address, function_start);

	if (copy->frames.count)
		profile_name_location(profile, own, function_start, copy->frames.items,
				      copy->frames.count);
	return own;
}

static location_id copy_location(struct profile_copy *copy, location_id id)
{
	if (id && !look_up(&copy->locations, id)) {
		location_id own = add_location(copy, &copy->source->locations.items[id]);

		roles_copy(&copy->profile, own, copy->source, id);
		remember(&copy->locations, id, own);
	}
	return look_up(&copy->locations, id);
}

static stack_id copy_stack(struct profile_copy *copy, stack_id id)
{
	const struct stack *stacks = copy->source->stacks.items;

	for (; id && !look_up(&copy->stacks, id); id = stacks[id].caller)
		vector_push(&copy->path, id);
	stack_id own = look_up(&copy->stacks, id);

	while (copy->path.count) {
		id = copy->path.items[--copy->path.count];
		own = profile_intern_stack(&copy->profile, own,
					   copy_location(copy, stacks[id].location));
		remember(&copy->stacks, id, own);
	}
	return own;
}

static thread_id copy_thread(struct profile_copy *copy, thread_id id)
{
	const struct thread *thread = &copy->source->threads.items[id];

	if (id && !look_up(&copy->threads, id))
		remember(&copy->threads, id,
			 profile_intern_thread(&copy->profile, thread->pid, thread->tid,
					       profile_text(copy->source, thread->name)));
	return look_up(&copy->threads, id);
}

static void update_names(struct profile_copy *copy, const struct location *location,
			 location_id own)
{
	struct profile *profile = &copy->profile;
	const struct location *copied = &profile->locations.items[own];

	copy_frames(copy, location);
	if (!copy->frames.count ||
	    (copied->frame_count == copy->frames.count &&
	     !memcmp(&profile->source_frames.items[copied->first_frame], copy->frames.items,
		     copy->frames.count * sizeof(*copy->frames.items))))
		return;
	profile_name_location(profile, own, location->address - location->function_offset,
			      copy->frames.items, copy->frames.count);
}

void profile_copy_update_names(struct profile_copy *copy)
{
	vector_each(id, &copy->source->newly_named) {
		location_id own = look_up(&copy->locations, *id);

		if (!own)
			continue;
		update_names(copy, &copy->source->locations.items[*id], own);
		roles_copy(&copy->profile, own, copy->source, *id);
	}
	for (module_id id = 0; id < copy->modules.count; id++) {
		if (copy->modules.items[id])
			copy->profile.modules.items[copy->modules.items[id]] =
				module_for_copy(copy, id);
	}
}

static void visit_keys(id_vector *map, void (*visit)(void *context, uint32_t *id), void *context)
{
	CLEANUP(free_pointer_at) id_vector earlier = *map;

	*map = (id_vector){ 0 };
	for (uint32_t id = 0; id < earlier.count; id++) {
		uint32_t renumbered = id;

		if (!earlier.items[id])
			continue;
		visit(context, &renumbered);
		remember(map, renumbered, earlier.items[id]);
	}
}

/* Modules and locations may yet get names. The other rows are found again by their content. */
void profile_copy_visit_source_ids(struct profile_copy *copy, const struct id_visitor *visitor)
{
	visit_keys(&copy->modules, visitor->module, visitor->context);
	visit_keys(&copy->locations, visitor->location, visitor->context);
	vector_deinit(&copy->strings);
	vector_deinit(&copy->stacks);
	vector_deinit(&copy->threads);
	vector_deinit(&copy->labels.copies);
}

bool profile_copy_has_location(const struct profile_copy *copy, location_id of_source)
{
	return look_up(&copy->locations, of_source);
}

static void visit_string(void *copy, string_id *id)
{
	*id = copy_string(copy, *id);
}

static void visit_module(void *copy, module_id *id)
{
	*id = copy_module(copy, *id);
}

static void visit_location(void *copy, location_id *id)
{
	*id = copy_location(copy, *id);
}

static void visit_stack(void *copy, stack_id *id)
{
	*id = copy_stack(copy, *id);
}

static void visit_thread(void *copy, thread_id *id)
{
	*id = copy_thread(copy, *id);
}

static void visit_labels(void *copy, label_set_id *id)
{
	*id = label_copier_copy(&((struct profile_copy *)copy)->labels, *id);
}

struct id_visitor profile_copy_visitor(struct profile_copy *copy)
{
	return (struct id_visitor){ visit_string, visit_module, visit_location,
				    visit_stack,  visit_thread, visit_labels,
				    copy };
}

struct sample profile_copy_sample(struct profile_copy *copy, const struct sample *sample)
{
	struct sample copied = *sample;
	struct id_visitor visitor = profile_copy_visitor(copy);

	sample_visit_ids(&copied, &visitor);
	return copied;
}
