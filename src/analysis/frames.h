/*
 * The frame cache: expands a profile's locations into frames, with inlined functions, display names
 * and roles. It leaves out interpreter internals. All its text is printable.
 */
#pragma once

#include "base/map.h"
#include "model/identity/function_set.h"
#include "model/roles.h"

#define CUT_FRAME_NAME "[cut]"
/* In place of the number of a CPU, a process or a thread. */
#define UNKNOWN_ID "unknown"

#define NO_SOURCE_FRAME UINT32_MAX

/* A frame as views show it. Different functions, libraries and files never have the same text. */
struct frame {
	string_id name; /* "alpha", "scan (btree.c)" or "libfoo.so+0x2840" */
	string_id library;
	string_id file;	 /* with as many folders as tell it from others; 0 if unknown */
	uint32_t source; /* in the profile's source_frames, or NO_SOURCE_FRAME */
	uint32_t line;
	module_id module;
	bool is_inlined;
	struct frame_role role;
};

typedef VECTOR(struct frame) frame_vector;

struct frame_range {
	uint32_t first;
	uint32_t count;
};

/* What the two caches of a comparison share. */
struct frame_names {
	struct function_set functions;
	struct map in_one_command; /* display names that two functions share under one command */
	unsigned references;
};

/* Make it once the profile is symbolized. */
struct frame_cache {
	const struct profile *profile;
	bool shows_inlined;
	bool shows_commands; /* see command_names.h */
	struct frame_names *names;
	struct function_ids ids;
	struct strings texts; /* the ids in frames refer to this */
	struct frame_range *by_location;
	string_id *display_names; /* by the function set's strings; 0 until it is asked for */
	string_id *thread_names;
	bool *hides_internals; /* of an interpreter, by stack; NULL if no stack does */
	frame_vector frames;
};

void frame_cache_init(struct frame_cache *cache, const struct profile *profile, bool shows_inlined);
/* For two runs or builds of a program. A function then has the same name in both. */
void frame_cache_init_compared(struct frame_cache caches[2], const struct profile *before,
			       const struct profile *after, bool shows_inlined);
void frame_cache_deinit(struct frame_cache *cache);

/* A location's range of the cache's `frames`, innermost first. It has at least one. */
struct frame_range frames_of_location(struct frame_cache *cache, location_id id);
/* Replaces `frames` with those of a stack's innermost locations that are shown, innermost first. */
void frames_of_stack_top(struct frame_cache *cache, stack_id stack, size_t locations,
			 frame_vector *frames);

/* Whether location `id` of `stack` is hidden as an interpreter's internal. */
bool frame_cache_hides(struct frame_cache *cache, stack_id stack, location_id id);

static inline void frames_of_stack(struct frame_cache *cache, stack_id stack, frame_vector *frames)
{
	frames_of_stack_top(cache, stack, SIZE_MAX, frames);
}

/* The profile's source frame; zeroes for code with no name. */
const struct source_frame *frame_source(const struct frame_cache *cache, const struct frame *frame);
/* The frame's name with every qualifier, even in a cache that relies on commands. */
string_id frame_full_name(struct frame_cache *cache, const struct frame *frame);
/* The frame's name for a view that shows the library beside it. */
string_id frame_name_in_library(struct frame_cache *cache, const struct frame *frame);
/* Whether the frame's name has its binary only to leave the plain name to a program's function. */
bool frame_yields(const struct frame_cache *cache, const struct frame *frame);
/* Whether the user means this function by `wanted`; see function_match.h. */
bool frame_is_meant(const struct frame_cache *cache, const struct frame *frame, const char *wanted);

/* "alpha (split.c:31)"; with "" as the file, the name alone. The caller frees it. */
char *frame_name_with_line(const char *name, const char *file, uint32_t line);

/*
 * A name's length without a suffix such as "_[k]" from folded stacks. A flame graph shows that
 * suffix as a colour.
 */
size_t frame_name_length_unmarked(const char *name);

/*
 * Shortens a path as for a frame's `file`, but does not make it printable. Paths that are shortened
 * later are kept distinct from it.
 */
const char *frame_cache_shorten_path(struct frame_cache *cache, const char *path);
string_id frame_cache_intern(struct frame_cache *cache, const char *raw_text);
string_id frame_cache_format(struct frame_cache *cache, const char *format, ...) PRINTF_LIKE(2);
string_id frame_cache_thread_name(struct frame_cache *cache, thread_id thread);
/* A thread's name without the "@HOST" that it ends in where there are several hosts. */
string_id frame_cache_bare_thread_name(struct frame_cache *cache, thread_id thread);
/* Appends "@HOST" for the thread's host, if there are several. */
string_id frame_cache_add_host(struct frame_cache *cache, string_id name, thread_id thread);

static inline const char *frame_text(const struct frame_cache *cache, string_id id)
{
	return strings_get(&cache->texts, id);
}
