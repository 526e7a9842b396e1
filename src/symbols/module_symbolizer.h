/*
 * The front end of symbolization, for every source of addresses. It finds and verifies a module's
 * binary, translates the module's addresses to the file's, and puts the frames into the profile.
 *
 * A source adds only when and what to ask: symbolizer_thread.h while sampling or reading perf.data,
 * symbolizer_cache.h for a trace, and resymbolize.h for a recording.
 */
#pragma once

#include "symbols/symbolizer.h"

/* Where to look for the files of a recorded module. */
struct module_search {
	struct debug_search debug;
	const char *vmlinux; /* may be NULL; the usual places are searched too */
	bool needs_code;     /* a separate debug file alone will not do */
	bool tries_running;  /* also the containers and deleted files of running processes */
};

struct module_symbolizer {
	struct symbolizer *symbolizer; /* NULL if the code is needed and was not found */
	enum addressing addressing;
	uint64_t bias; /* the file's address less the module's, unless those are file offsets */
	int container_root; /* of the running container that had the binary; or -1 */
};

#define NO_MODULE_SYMBOLIZER ((struct module_symbolizer){ .container_root = -1 })

/* One lookup, by the module's addresses. */
struct symbol_query {
	uint64_t address;
	uint64_t function_start; /* as for symbolize_address() */
	/* The answer; zeroes if there is none. */
	enum symbol_quality quality;
	const char *problem;
	size_t first_frame;
	size_t frame_count;
};

void module_symbolizer_init(struct module_symbolizer *module, const struct profile *profile,
			    module_id id, struct module_search search);
/* For link-time addresses in a verified `binary`, which it takes over and which may be NULL. */
void module_symbolizer_init_file(struct module_symbolizer *module, struct elf_file *binary,
				 const char *path, const char *build_id,
				 struct debug_search search);
void module_symbolizer_deinit(struct module_symbolizer *module);

/* Whether the file that was found tells where the module's addresses lie in it. */
bool module_symbolizer_can_translate(const struct module_symbolizer *module);
/* Appends to `frames`, as symbolize_address() does. It does not touch the profile. */
void module_symbolizer_look_up(struct module_symbolizer *module, struct symbol_query *query,
			       struct arena *arena, symbolized_frames *frames);

static inline struct symbol_query symbol_query_for(const struct location *location)
{
	return (struct symbol_query){ location->address,
				      .function_start =
					      location->address - location->function_offset };
}

/* Gives the location the answer's frames, and its module the quality and the first problem. */
void symbol_query_store(const struct symbol_query *query, const symbolized_frames *frames,
			struct profile *profile, location_id id);
