#include "views/frames.h"

#include <inttypes.h>

#include "base/text.h"
#include "model/plumbing.h"

#define UNKNOWN "[unknown]"

void frame_cache_init(struct frame_cache *cache, const struct profile *profile, bool shows_inlined)
{
	*cache = (struct frame_cache){ .profile = profile, .shows_inlined = shows_inlined };
	cache->by_location = NEW_ARRAY(struct frame_range, profile->locations.count);
	cache->thread_names = NEW_ARRAY(string_id, profile->threads.count);
	cache->hides_plumbing =
		profile->shows_plumbing ? NULL : plumbing_find_scripted_stacks(profile);
	strings_init(&cache->texts);
}

void frame_cache_deinit(struct frame_cache *cache)
{
	strings_deinit(&cache->texts);
	vector_deinit(&cache->frames);
	free(TAKE(cache->by_location));
	free(TAKE(cache->thread_names));
	free(TAKE(cache->hides_plumbing));
}

string_id frame_cache_intern(struct frame_cache *cache, const char *raw_text)
{
	return strings_intern_printable(&cache->texts, raw_text);
}

string_id frame_cache_format(struct frame_cache *cache, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);
	va_end(arguments);
	return frame_cache_intern(cache, text);
}

static string_id name_thread(struct frame_cache *cache, thread_id thread)
{
	const struct thread *entry = &cache->profile->threads.items[thread];

	if (entry->name)
		return frame_cache_intern(cache, profile_text(cache->profile, entry->name));
	return entry->tid >= 0 ? frame_cache_format(cache, "[tid %d]", entry->tid)
			       : frame_cache_intern(cache, UNKNOWN);
}

string_id frame_cache_thread_name(struct frame_cache *cache, thread_id thread)
{
	if (!cache->thread_names[thread])
		cache->thread_names[thread] = name_thread(cache, thread);
	return cache->thread_names[thread];
}

static const char *library_name(const struct profile *profile, const struct module *module)
{
	const char *name = text_base_name(profile_text(profile, module->path));

	return *name ? name : UNKNOWN;
}

/* Only in a file does an offset mean something to the user. Elsewhere the unnamed gather as one. */
static string_id stand_in_name(struct frame_cache *cache, const struct location *location)
{
	const struct module *module = &cache->profile->modules.items[location->module];

	if (module->kind == MODULE_NATIVE)
		return frame_cache_format(cache, "%s+0x%" PRIx64,
					  library_name(cache->profile, module),
					  location->address - location->function_offset);
	if (module->kind == MODULE_UNKNOWN)
		return frame_cache_intern(cache, UNKNOWN);
	return frame_cache_intern(cache, module->kind == MODULE_JIT ? "[JIT]" : "[kernel]");
}

static struct frame_range build_frames(struct frame_cache *cache, const struct location *location)
{
	const struct profile *profile = cache->profile;
	struct frame_range range = { .first = (uint32_t)cache->frames.count };
	const struct module *module = &profile->modules.items[location->module];
	struct frame frame = { .module = location->module };
	uint32_t count = MAX(location->frame_count, 1);

	frame.library = frame_cache_intern(cache, library_name(profile, module));
	for (uint32_t i = cache->shows_inlined ? 0 : count - 1; i < count; i++) {
		struct source_frame source =
			location->frame_count
				? profile->source_frames.items[location->first_frame + i]
				: (struct source_frame){ 0 };

		frame.is_inlined = i + 1 < count;
		frame.is_plumbing =
			frame.is_inlined
				? module->is_interpreter
				: plumbing_includes(
					  profile,
					  (location_id)(location - profile->locations.items));
		if (frame.is_inlined && !source.function)
			continue;
		frame.name =
			source.function
				? frame_cache_intern(cache, profile_text(profile, source.function))
				: stand_in_name(cache, location);
		frame.file = frame_cache_intern(cache,
						text_base_name(profile_text(profile, source.file)));
		frame.path = source.file;
		frame.line = source.line;
		if (module->kind == MODULE_SCRIPT)
			frame.name = frame_cache_format(cache, "%s (%s)",
							profile_text(profile, source.function),
							library_name(profile, module));
		vector_push(&cache->frames, frame);
		range.count++;
	}
	return range;
}

struct frame_range frames_of_location(struct frame_cache *cache, location_id id)
{
	if (!cache->by_location[id].count)
		cache->by_location[id] = build_frames(cache, &cache->profile->locations.items[id]);
	return cache->by_location[id];
}

void frames_of_stack_top(struct frame_cache *cache, stack_id stack, size_t locations,
			 frame_vector *frames)
{
	const struct profile *profile = cache->profile;
	stack_id whole = stack;

	frames->count = 0;
	/* The empty stack yields its location, which is the unknown one. */
	do {
		struct frame_range range =
			frames_of_location(cache, profile->stacks.items[stack].location);
		bool is_shown =
			!frame_cache_hides(cache, whole, profile->stacks.items[stack].location);

		for (uint32_t i = range.first; is_shown && i < range.first + range.count; i++) {
			if (!cache->frames.items[i].is_plumbing || !cache->hides_plumbing ||
			    !cache->hides_plumbing[whole])
				vector_push(frames, cache->frames.items[i]);
		}
		locations -= is_shown;
		stack = stack ? profile->stacks.items[stack].caller : 0;
	} while (stack && locations);
}

char *frame_name_with_line(const char *name, const char *file, uint32_t line)
{
	/* A script's frame already ends with its file. */
	AUTO_FREE char *ending = string_format(" (%s)", file);
	size_t length = strlen(name) - (text_ends_with(name, ending) ? strlen(ending) : 0);

	return *file ? string_format("%.*s (%s:%u)", (int)length, name, file, line)
		     : string_copy(name);
}

size_t frame_name_length_unmarked(const char *name)
{
	bool is_marked = text_ends_with(name, "_[k]") || text_ends_with(name, "_[j]") ||
			 text_ends_with(name, "_[i]");

	return strlen(name) - (is_marked ? strlen("_[k]") : 0);
}

bool frame_cache_hides(struct frame_cache *cache, stack_id stack, location_id id)
{
	if (!cache->hides_plumbing || !cache->hides_plumbing[stack])
		return false;
	struct frame_range range = frames_of_location(cache, id);

	return cache->frames.items[range.first + range.count - 1].is_plumbing;
}
