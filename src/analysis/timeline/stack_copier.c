#include "analysis/timeline/stack_copier.h"

#include "base/text.h"

struct copied_frame {
	string_id name;
	module_id module;
	string_id path;
	uint32_t line;
	/* The key ends here. */
	uint32_t copy;
};

void stack_copier_init(struct stack_copier *copier, struct timeline *timeline,
		       const struct profile *profile, const struct filter *filter,
		       bool shows_inlined)
{
	*copier = (struct stack_copier){ .timeline = timeline, .filter = filter };
	frame_cache_init(&copier->cache, profile, shows_inlined);
	copier->ids = function_set_add(&timeline->function_set, profile);
}

void stack_copier_deinit(struct stack_copier *copier)
{
	frame_cache_deinit(&copier->cache);
	function_ids_deinit(&copier->ids);
	vector_deinit(&copier->frames);
	intern_table_deinit(&copier->copied);
	intern_table_deinit(&copier->copied_frames);
}

static uint32_t copy_new_frame(struct stack_copier *copier, const struct frame *frame)
{
	struct timeline *timeline = copier->timeline;
	const struct profile *profile = copier->cache.profile;
	const struct module *module = &profile->modules.items[frame->module];
	const struct source_frame *source = frame_source(&copier->cache, frame);
	uint32_t entry = source->function ? copier->ids.functions[frame->source] : 0;
	const struct function_set *set = &timeline->function_set;
	/* A function gets its qualifiers once all inputs are known. */
	string_id plain =
		entry ? frame_cache_intern(&copier->cache,
					   function_set_text(set, set->functions.items[entry].name))
		      : frame->name;
	const char *name = frame_text(&copier->cache, plain);
	struct timeline_function function = {
		strings_intern_sized(&timeline->strings, name, frame_name_length_unmarked(name)),
		module->kind, .entry = entry
	};

	return timeline_intern_frame(
		timeline, function,
		(struct timeline_frame){
			.library = timeline_intern(timeline, profile_text(profile, module->path)),
			.file = timeline_intern(timeline, profile_text(profile, source->file)),
			.line = frame->line,
			.binary = copier->ids.binaries[frame->module],
			.path = copier->ids.files[source->file],
			.origin = frame->role.origin });
}

static uint32_t copy_frame(struct stack_copier *copier, const struct frame *frame)
{
	struct copied_frame key = { frame->name, frame->module,
				    frame_source(&copier->cache, frame)->file, frame->line, 0 };
	uint32_t id =
		intern_table_add(&copier->copied_frames, &key, offsetof(struct copied_frame, copy));

	if (!copier->copied_frames.items[id].copy)
		copier->copied_frames.items[id].copy = copy_new_frame(copier, frame);
	return copier->copied_frames.items[id].copy;
}

struct copied_stack stack_copier_copy(struct stack_copier *copier, uint32_t root, stack_id stack)
{
	struct copied_stack key = { stack, .root = root };
	size_t known = copier->copied.count;
	uint32_t id = intern_table_add(&copier->copied, &key, offsetof(struct copied_stack, copy));

	if (id < known)
		return copier->copied.items[id];
	frames_of_stack(&copier->cache, stack, &copier->frames);
	key.passes_filter =
		filter_accepts_any_frame(copier->filter, &copier->cache, &copier->frames);
	key.copy = root;
	for (size_t i = copier->frames.count; i--;)
		key.copy = timeline_intern_stack(copier->timeline, key.copy,
						 copy_frame(copier, &copier->frames.items[i]));
	return copier->copied.items[id] = key;
}

string_id stack_copier_name_code(struct stack_copier *copier, location_id location)
{
	struct frame_cache *cache = &copier->cache;
	uint32_t innermost = frames_of_location(cache, location).first;
	struct frame frame = cache->frames.items[innermost];
	AUTO_FREE char *name = frame_name_with_line(frame_text(cache, frame.name),
						    frame_text(cache, frame.file), frame.line);

	return strings_intern(&copier->timeline->strings, name);
}
