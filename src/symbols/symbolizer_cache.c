#include "symbols/symbolizer_cache.h"

#include "base/file.h"
#include "base/message.h"
#include "symbols/module_symbolizer.h"

struct cached_binary {
	struct binary_identity identity;
	module_id id;
	struct module_symbolizer module; /* it has no symbolizer if the file was not found */
	uint64_t first_address;		 /* as linked; 0 if the file was not found */
};

void symbolizer_cache_deinit(struct symbolizer_cache *cache)
{
	vector_each(binary, &cache->binaries) {
		module_symbolizer_deinit(&(*binary)->module);
		free(*binary);
	}
	vector_deinit(&cache->binaries);
}

/* Its addresses are opaque to the model, since nothing later can symbolize them any better. */
static module_id intern_module(const struct symbolizer_cache *cache,
			       const struct binary_identity *identity)
{
	struct strings *strings = &cache->profile->strings;
	struct module module = { .path = strings_intern(strings, identity->path),
				 .kind = MODULE_NATIVE };

	module.build_id = strings_intern(strings, identity->build_id);
	/* Two builds that have no build id stay apart. */
	module.instance = *identity->build_id ? 0 : cache->binaries.count;
	return profile_intern_module(cache->profile, module);
}

struct cached_binary *symbolizer_cache_get(struct symbolizer_cache *cache,
					   const struct binary_identity *identity)
{
	vector_each(known, &cache->binaries) {
		if (binary_identity_is_same(&(*known)->identity, identity))
			return *known;
	}
	struct cached_binary *binary = NEW(struct cached_binary);
	AUTO_CLOSE int fd = binary_identity_find(identity, cache->search.root);
	struct elf_file *file = elf_file_create(fd);

	*binary = (struct cached_binary){ *identity, intern_module(cache, identity),
					  .module = NO_MODULE_SYMBOLIZER };
	vector_push(&cache->binaries, binary);
	if (!file)
		return binary;
	binary->first_address = elf_file_load_range(file).start;
	module_symbolizer_init_file(&binary->module, file, identity->path, identity->build_id,
				    cache->search);
	return binary;
}

location_id symbolizer_cache_locate(struct symbolizer_cache *cache, struct cached_binary *binary,
				    uint64_t offset, bool is_entry)
{
	struct profile *profile = cache->profile;
	uint64_t address = binary->first_address + offset;
	size_t known = profile->locations.count;
	location_id id = profile_intern_location(profile, binary->id, address, address);

	if (id < known || !binary->module.symbolizer)
		return id;
	struct symbol_query query = symbol_query_for(&profile->locations.items[id]);
	CLEANUP(free_pointer_at) symbolized_frames frames = { 0 };
	CLEANUP(arena_deinit) struct arena text = { 0 };

	module_symbolizer_look_up(&binary->module, &query, &text, &frames);
	if (is_entry && query.frame_count) {
		query.first_frame += query.frame_count - 1;
		query.frame_count = 1;
	}
	symbol_query_store(&query, &frames, profile, id);
	return id;
}

static const char *fix_for_missing(const struct binary_identity *identity)
{
	if (*identity->build_id)
		return "put the traced build back there";
	if (identity->fingerprint.size)
		return "put the traced build back there with its time, as `cp -p` does";
	return "the trace has no build id to know it by, so link it with -Wl,--build-id and trace "
	       "again";
}

void symbolizer_cache_report(const struct symbolizer_cache *cache)
{
	vector_each(binary, &cache->binaries) {
		const struct binary_identity *identity = &(*binary)->identity;
		const struct symbolizer *symbolizer = (*binary)->module.symbolizer;

		if (!symbolizer)
			message("%s is missing or has been rebuilt, so its addresses are offsets; "
				"%s",
				identity->path, fix_for_missing(identity));
		else if (symbolizer_problem(symbolizer))
			message("%s lacks debug data: %s", identity->path,
				symbolizer_problem(symbolizer));
	}
}
