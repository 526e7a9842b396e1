#include "analysis/frames.h"

#include <inttypes.h>

#include "analysis/function_match.h"
#include "base/text.h"
#include "model/identity/name_ordinals.h"
#include "model/identity/thread_identity.h"

#define UNKNOWN "[unknown]"

static struct frame_names *create_names(void)
{
	struct frame_names *names = NEW(struct frame_names);

	function_set_init(&names->functions);
	return names;
}

static void release_names(struct frame_names *names)
{
	if (!names || --names->references)
		return;
	function_set_deinit(&names->functions);
	map_deinit(&names->in_one_command);
	free(names);
}

static void init_sharing(struct frame_cache *cache, const struct profile *profile,
			 bool shows_inlined, struct frame_names *names)
{
	*cache = (struct frame_cache){ .profile = profile,
				       .shows_inlined = shows_inlined,
				       .names = names,
				       .ids = function_set_add(&names->functions, profile) };
	names->references++;
	cache->by_location = NEW_ARRAY(struct frame_range, profile->locations.count);
	cache->thread_names = NEW_ARRAY(string_id, profile->threads.count);
	cache->hides_internals =
		profile->shows_interpreter_internals ? NULL : roles_find_scripted_stacks(profile);
	strings_init(&cache->texts);
}

void frame_cache_init(struct frame_cache *cache, const struct profile *profile, bool shows_inlined)
{
	init_sharing(cache, profile, shows_inlined, create_names());
	function_set_assign_names(&cache->names->functions);
}

void frame_cache_init_compared(struct frame_cache caches[2], const struct profile *before,
			       const struct profile *after, bool shows_inlined)
{
	struct frame_names *names = create_names();

	names->functions.is_comparison = true;
	init_sharing(&caches[0], before, shows_inlined, names);
	init_sharing(&caches[1], after, shows_inlined, names);
	function_set_assign_names(&names->functions);
}

void frame_cache_deinit(struct frame_cache *cache)
{
	release_names(TAKE(cache->names));
	function_ids_deinit(&cache->ids);
	strings_deinit(&cache->texts);
	vector_deinit(&cache->frames);
	free(TAKE(cache->by_location));
	free(TAKE(cache->display_names));
	free(TAKE(cache->thread_names));
	free(TAKE(cache->hides_internals));
}

const char *frame_cache_shorten_path(struct frame_cache *cache, const char *path)
{
	struct short_paths *files = &cache->names->functions.files;

	return short_paths_get(files, short_paths_add(files, path, 0));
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

string_id frame_cache_bare_thread_name(struct frame_cache *cache, thread_id thread)
{
	const struct thread *entry = &cache->profile->threads.items[thread];

	if (entry->name)
		return frame_cache_intern(cache, profile_text(cache->profile, entry->name));
	AUTO_FREE char *number = string_format("[tid %d]", entry->tid);
	AUTO_FREE char *name = name_with_ordinal(number, entry->ordinal);

	return frame_cache_intern(cache, entry->tid >= 0 ? name : UNKNOWN);
}

string_id frame_cache_add_host(struct frame_cache *cache, string_id name, thread_id thread)
{
	host_id host = thread_host(cache->profile, thread);

	return host ? frame_cache_format(cache, "%s@%s", frame_text(cache, name),
					 host_name(cache->profile, host))
		    : name;
}

string_id frame_cache_thread_name(struct frame_cache *cache, thread_id thread)
{
	if (!cache->thread_names[thread])
		cache->thread_names[thread] = frame_cache_add_host(
			cache, frame_cache_bare_thread_name(cache, thread), thread);
	return cache->thread_names[thread];
}

static const char *display_text(const struct frame_cache *cache, string_id display_name)
{
	return function_set_text(&cache->names->functions, display_name);
}

static string_id library_name(const struct frame_cache *cache, module_id module)
{
	return cache->names->functions.binaries.items[cache->ids.binaries[module]].display_name;
}

static string_id intern_display_name(struct frame_cache *cache, string_id display_name)
{
	if (!cache->display_names)
		cache->display_names =
			NEW_ARRAY(string_id, cache->names->functions.strings.texts.count);
	if (!cache->display_names[display_name])
		cache->display_names[display_name] = frame_cache_intern(
			cache, display_name ? display_text(cache, display_name) : UNKNOWN);
	return cache->display_names[display_name];
}

/* Zeroes for code with no name. */
static const struct function_entry *function_of(const struct frame_cache *cache,
						const struct frame *frame)
{
	uint32_t id = frame->source == NO_SOURCE_FRAME ? 0 : cache->ids.functions[frame->source];

	return &cache->names->functions.functions.items[id];
}

const struct source_frame *frame_source(const struct frame_cache *cache, const struct frame *frame)
{
	static const struct source_frame none;

	return frame->source == NO_SOURCE_FRAME
		       ? &none
		       : &cache->profile->source_frames.items[frame->source];
}

string_id frame_full_name(struct frame_cache *cache, const struct frame *frame)
{
	const struct function_entry *function = function_of(cache, frame);

	return function->display_name == function->short_name
		       ? frame->name
		       : intern_display_name(cache, function->display_name);
}

string_id frame_name_in_library(struct frame_cache *cache, const struct frame *frame)
{
	const struct function_entry *function = function_of(cache, frame);

	return function->display_name == function->short_name
		       ? frame->name
		       : intern_display_name(cache, function->short_name);
}

bool frame_yields(const struct frame_cache *cache, const struct frame *frame)
{
	return function_of(cache, frame)->yields;
}

bool frame_is_meant(const struct frame_cache *cache, const struct frame *frame, const char *wanted)
{
	const struct function_entry *function = function_of(cache, frame);

	if (!strcmp(wanted, frame_text(cache, frame->name)))
		return true;
	if (function->display_name != function->name &&
	    TEXT_IS_ANY(wanted, display_text(cache, function->display_name),
			display_text(cache, function->short_name)))
		return true;
	return function->name &&
	       function_matches(wanted, cache->profile, frame->module, frame_source(cache, frame));
}

/*
 * The name of code with no symbol. An offset means something to the user only in a file, so
 * elsewhere all such code shares one name.
 */
static string_id stand_in_name(struct frame_cache *cache, const struct location *location)
{
	const struct module *module = &cache->profile->modules.items[location->module];

	if (module->kind == MODULE_NATIVE)
		return frame_cache_format(
			cache, "%s+0x%" PRIx64,
			frame_text(cache, intern_display_name(
						  cache, library_name(cache, location->module))),
			location->address - location->function_offset);
	if (module->kind == MODULE_UNKNOWN)
		return frame_cache_intern(cache, UNKNOWN);
	return frame_cache_intern(cache, module->kind == MODULE_JIT ? "[JIT]" : "[kernel]");
}

static string_id name_function(struct frame_cache *cache, const struct function_entry *function)
{
	bool needs_binary = !cache->shows_commands || function->yields ||
			    map_get(&cache->names->in_one_command, function->display_name);

	return intern_display_name(cache,
				   needs_binary ? function->display_name : function->short_name);
}

static string_id name_file(struct frame_cache *cache, module_id module, string_id path)
{
	return frame_cache_intern(cache, function_set_file_name(&cache->names->functions,
								cache->ids.binaries[module],
								cache->ids.files[path]));
}

static struct frame_range build_frames(struct frame_cache *cache, location_id id)
{
	const struct profile *profile = cache->profile;
	const struct location *location = &profile->locations.items[id];
	struct frame_range range = { .first = (uint32_t)cache->frames.count };
	struct frame frame = { .module = location->module };
	uint32_t count = MAX(location->frame_count, 1);

	frame.library = intern_display_name(cache, library_name(cache, location->module));
	for (uint32_t i = cache->shows_inlined ? 0 : count - 1; i < count; i++) {
		frame.source = location->frame_count ? location->first_frame + i : NO_SOURCE_FRAME;
		const struct source_frame *source = frame_source(cache, &frame);

		frame.is_inlined = i + 1 < count;
		frame.role = role_of_frame(profile, id, i);
		if (frame.is_inlined && !source->function)
			continue;
		frame.name = source->function ? name_function(cache, function_of(cache, &frame))
					      : stand_in_name(cache, location);
		frame.file = name_file(cache, location->module, source->file);
		frame.line = source->line;
		vector_push(&cache->frames, frame);
		range.count++;
	}
	return range;
}

struct frame_range frames_of_location(struct frame_cache *cache, location_id id)
{
	if (!cache->by_location[id].count)
		cache->by_location[id] = build_frames(cache, id);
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
			if (!cache->frames.items[i].role.is_interpreter_internal ||
			    !cache->hides_internals || !cache->hides_internals[whole])
				vector_push(frames, cache->frames.items[i]);
		}
		locations -= is_shown;
		stack = stack ? profile->stacks.items[stack].caller : 0;
	} while (stack && locations);
}

/* A name's length without a qualifier "(FILE)" or "(FILE:LINE)" for this file. */
static size_t length_without_file(const char *name, const char *file)
{
	AUTO_FREE char *opening = string_format(" (%s", file);
	const char *start = strstr(name, opening);

	if (!start)
		return strlen(name);
	const char *rest = start + strlen(opening);

	if (*rest == ':')
		rest += 1 + strspn(rest + 1, "0123456789");
	return strcmp(rest, ")") ? strlen(name) : (size_t)(start - name);
}

char *frame_name_with_line(const char *name, const char *file, uint32_t line)
{
	return *file ? string_format("%.*s (%s:%u)", (int)length_without_file(name, file), name,
				     file, line)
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
	if (!cache->hides_internals || !cache->hides_internals[stack])
		return false;
	struct frame_range range = frames_of_location(cache, id);

	return cache->frames.items[range.first + range.count - 1].role.is_interpreter_internal;
}
