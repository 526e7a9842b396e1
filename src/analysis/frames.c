#include "analysis/frames.h"

#include <inttypes.h>

#include "analysis/function_match.h"
#include "base/text.h"
#include "model/identity/name_ordinals.h"
#include "model/identity/thread_identity.h"

#define UNKNOWN "[unknown]"

static struct frame_labels *create_labels(void)
{
	struct frame_labels *labels = NEW(struct frame_labels);

	function_set_init(&labels->functions);
	return labels;
}

static void release_labels(struct frame_labels *labels)
{
	if (!labels || --labels->references)
		return;
	function_set_deinit(&labels->functions);
	map_deinit(&labels->in_one_command);
	free(labels);
}

static void init_sharing(struct frame_cache *cache, const struct profile *profile,
			 bool shows_inlined, struct frame_labels *labels)
{
	*cache = (struct frame_cache){ .profile = profile,
				       .shows_inlined = shows_inlined,
				       .labels = labels,
				       .ids = function_set_add(&labels->functions, profile) };
	labels->references++;
	cache->by_location = NEW_ARRAY(struct frame_range, profile->locations.count);
	cache->thread_names = NEW_ARRAY(string_id, profile->threads.count);
	cache->hides_internals =
		profile->shows_interpreter_internals ? NULL : roles_find_scripted_stacks(profile);
	strings_init(&cache->texts);
}

void frame_cache_init(struct frame_cache *cache, const struct profile *profile, bool shows_inlined)
{
	init_sharing(cache, profile, shows_inlined, create_labels());
	function_set_label(&cache->labels->functions);
}

void frame_cache_init_compared(struct frame_cache caches[2], const struct profile *before,
			       const struct profile *after, bool shows_inlined)
{
	struct frame_labels *labels = create_labels();

	labels->functions.is_comparison = true;
	init_sharing(&caches[0], before, shows_inlined, labels);
	init_sharing(&caches[1], after, shows_inlined, labels);
	function_set_label(&labels->functions);
}

void frame_cache_deinit(struct frame_cache *cache)
{
	release_labels(TAKE(cache->labels));
	function_ids_deinit(&cache->ids);
	strings_deinit(&cache->texts);
	vector_deinit(&cache->frames);
	free(TAKE(cache->by_location));
	free(TAKE(cache->label_texts));
	free(TAKE(cache->thread_names));
	free(TAKE(cache->hides_internals));
}

const char *frame_cache_shorten_path(struct frame_cache *cache, const char *path)
{
	struct short_paths *files = &cache->labels->functions.files;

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

static const char *label_text(const struct frame_cache *cache, string_id label)
{
	return function_set_text(&cache->labels->functions, label);
}

static string_id library_label(const struct frame_cache *cache, module_id module)
{
	return cache->labels->functions.binaries.items[cache->ids.binaries[module]].label;
}

static string_id intern_label(struct frame_cache *cache, string_id label)
{
	if (!cache->label_texts)
		cache->label_texts =
			NEW_ARRAY(string_id, cache->labels->functions.strings.texts.count);
	if (!cache->label_texts[label])
		cache->label_texts[label] =
			frame_cache_intern(cache, label ? label_text(cache, label) : UNKNOWN);
	return cache->label_texts[label];
}

/* Zeroes for code with no name. */
static const struct function_entry *function_of(const struct frame_cache *cache,
						const struct frame *frame)
{
	uint32_t id = frame->source == NO_SOURCE_FRAME ? 0 : cache->ids.functions[frame->source];

	return &cache->labels->functions.functions.items[id];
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

	return function->label == function->short_label ? frame->name
							: intern_label(cache, function->label);
}

string_id frame_name_in_library(struct frame_cache *cache, const struct frame *frame)
{
	const struct function_entry *function = function_of(cache, frame);

	return function->label == function->short_label
		       ? frame->name
		       : intern_label(cache, function->short_label);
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
	if (function->label != function->name &&
	    TEXT_IS_ANY(wanted, label_text(cache, function->label),
			label_text(cache, function->short_label)))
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
			frame_text(cache,
				   intern_label(cache, library_label(cache, location->module))),
			location->address - location->function_offset);
	if (module->kind == MODULE_UNKNOWN)
		return frame_cache_intern(cache, UNKNOWN);
	return frame_cache_intern(cache, module->kind == MODULE_JIT ? "[JIT]" : "[kernel]");
}

static string_id name_function(struct frame_cache *cache, const struct function_entry *function)
{
	bool needs_binary = !cache->shows_commands || function->yields ||
			    map_get(&cache->labels->in_one_command, function->label);

	return intern_label(cache, needs_binary ? function->label : function->short_label);
}

static string_id name_file(struct frame_cache *cache, module_id module, string_id path)
{
	return frame_cache_intern(cache, function_set_file_label(&cache->labels->functions,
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

	frame.library = intern_label(cache, library_label(cache, location->module));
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
