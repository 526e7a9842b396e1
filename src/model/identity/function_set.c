/* Finds out which frames of a profile are of one function. function_display_names.c names the
 * results. */
#include "model/identity/function_set.h"

#include <inttypes.h>

#include "base/map.h"
#include "base/text.h"

/* A function's file is taken from the lines of its inlined copies only if this many agree. */
#define LEAST_WITNESSES 3

/* A function as some frames describe it. Several candidates may prove to be one function. */
struct candidate {
	struct function_entry entry; /* its name is among the profile's strings */
	uint32_t same_as;	     /* itself, or a candidate that tells more */
	uint32_t frame_count;
	bool is_out_of_line; /* in some frame */
	uint32_t function;   /* in the set */
};

/* A function's code, or one part of it. */
struct code_start {
	uint64_t address;
	uint32_t binary;
	string_id name;
	uint32_t is_inlined;
	/* The key ends here. */
	uint32_t candidate;
};

struct adder {
	struct function_set *set;
	const struct profile *profile;
	struct function_ids ids; /* at first, `functions` has candidates */
	INTERN_TABLE(struct candidate) candidates;
	uint32_t *last_candidates; /* by name */
	bool *has_namesakes;	   /* by name */
};

void function_set_init(struct function_set *set)
{
	*set = (struct function_set){ 0 };
	strings_init(&set->strings);
	short_paths_init(&set->files);
	short_paths_init(&set->binary_paths);
	vector_push(&set->binaries, { .profile = UINT32_MAX });
	vector_push(&set->functions, { 0 });
}

void function_set_deinit(struct function_set *set)
{
	strings_deinit(&set->strings);
	short_paths_deinit(&set->files);
	short_paths_deinit(&set->binary_paths);
	intern_table_deinit(&set->binaries);
	vector_deinit(&set->functions);
}

void function_ids_deinit(struct function_ids *ids)
{
	free(TAKE(ids->functions));
	free(TAKE(ids->binaries));
	free(TAKE(ids->files));
}

static string_id copy_string(struct adder *adder, string_id id)
{
	return id ? strings_intern(&adder->set->strings, profile_text(adder->profile, id)) : 0;
}

static path_id add_file(struct adder *adder, string_id path)
{
	if (path && !adder->ids.files[path])
		adder->ids.files[path] =
			short_paths_add(&adder->set->files, profile_text(adder->profile, path),
					adder->set->profile_count);
	return adder->ids.files[path];
}

static string_id content_of(struct adder *adder, const struct module *module)
{
	uint64_t checksum = module->instance;
	/* wall_time_stacks.c makes opaque twins of linked modules. */
	bool is_checksummed =
		module->addressing == ADDRESS_LINKED || module->addressing == ADDRESS_OPAQUE;

	if (module->kind != MODULE_NATIVE)
		return 0;
	if (module->build_id || !is_checksummed || !checksum)
		return copy_string(adder, module->build_id);
	/* The CRCs go first, since display names show only the start. */
	const struct name_checksums *sums = &module->checksums;
	uint32_t symbols = sums->exports ^ sums->functions ^ sums->dwarf ^ sums->debug_link;
	AUTO_FREE char *hex = string_format("%08" PRIx32 "%08" PRIx32, (uint32_t)checksum ^ symbols,
					    (uint32_t)(checksum >> 32));

	return strings_intern(&adder->set->strings, hex);
}

static uint32_t add_binary(struct adder *adder, const struct module *module)
{
	struct function_set *set = adder->set;
	const char *path = profile_text(adder->profile, module->path);
	struct binary_entry key = { set->profile_count, module->kind,
				    .content = content_of(adder, module) };
	size_t known = set->binaries.count;

	key.name = strings_intern(&set->strings, key.content ? text_base_name(path) : path);
	uint32_t id = intern_table_add(&set->binaries, &key, offsetof(struct binary_entry, path));

	if (id == known && module->kind == MODULE_NATIVE)
		set->binaries.items[id].path =
			short_paths_add(&set->binary_paths, path, set->profile_count);
	else if (module->kind == MODULE_SCRIPT)
		set->binaries.items[id].path = add_file(adder, module->path);
	return id;
}

/* Not every function of a script knows its package. */
static void keep_package(struct adder *adder, struct binary_entry *script, string_id path)
{
	if (path && strlen(profile_text(adder->profile, path)) >
			    strlen(function_set_text(adder->set, script->package_path)))
		script->package_path = copy_string(adder, path);
}

static struct function_entry describe(struct adder *adder, uint32_t binary_id,
				      const struct source_frame *frame)
{
	struct binary_entry *binary = &adder->set->binaries.items[binary_id];
	const struct declaration *declared = &frame->declaration;
	path_id file = add_file(adder, frame->file);

	if (binary->kind == MODULE_SCRIPT) {
		keep_package(adder, binary, declared->file);
		file = binary->path;
	} else if (declared->line) {
		file = add_file(adder, declared->file);
	} else if (declared->file) {
		/* A symbol table has only base names, which are no rivals of the whole paths. */
		file = short_paths_add_alone(&adder->set->files,
					     profile_text(adder->profile, declared->file));
	}
	return (struct function_entry){ frame->function,
					binary_id,
					file,
					declared->line,
					declared->ordinal,
					declared->signature,
					.is_local = declared->is_local,
					.unit = declared->unit };
}

static uint32_t add_candidate(struct adder *adder, struct function_entry entry)
{
	const size_t key_size = offsetof(struct function_entry, short_name);
	uint32_t *last = &adder->last_candidates[entry.name];

	if (!*last || memcmp(&adder->candidates.items[*last].entry, &entry, key_size) != 0) {
		struct candidate candidate = { entry,
					       .same_as = (uint32_t)adder->candidates.count };

		adder->has_namesakes[entry.name] = *last;
		*last = intern_table_add(&adder->candidates, &candidate, key_size);
	}
	adder->candidates.items[*last].frame_count++;
	return *last;
}

static void add_location(struct adder *adder, const struct location *location)
{
	const struct profile *profile = adder->profile;
	uint32_t *binary = &adder->ids.binaries[location->module];

	if (!*binary)
		*binary = add_binary(adder, &profile->modules.items[location->module]);
	path_id host_file = 0;

	for (uint32_t i = location->frame_count; i--;) {
		uint32_t id = location->first_frame + i;
		struct function_entry entry =
			describe(adder, *binary, &profile->source_frames.items[id]);
		bool is_host = i + 1 == location->frame_count;

		host_file = is_host ? entry.file : host_file;
		if (!entry.name)
			continue;
		adder->ids.functions[id] = add_candidate(adder, entry);
		struct candidate *candidate = &adder->candidates.items[adder->ids.functions[id]];

		candidate->is_out_of_line |= is_host;
		candidate->entry.has_own_code |= entry.file == host_file;
	}
}

static struct candidate *settled(struct adder *adder, uint32_t id)
{
	struct candidate *candidates = adder->candidates.items;

	while (candidates[id].same_as != id)
		id = candidates[id].same_as = candidates[candidates[id].same_as].same_as;
	return &candidates[id];
}

static bool tells_more(const struct candidate *a, const struct candidate *b)
{
	if (!a->entry.line != !b->entry.line)
		return a->entry.line;
	if (!a->entry.file != !b->entry.file)
		return a->entry.file;
	if (a->is_out_of_line != b->is_out_of_line)
		return a->is_out_of_line;
	return a->frame_count > b->frame_count;
}

static void join(struct candidate *a, struct candidate *b)
{
	if (tells_more(a, b))
		b->same_as = a->same_as;
	else
		a->same_as = b->same_as;
}

/*
 * Code with one start is one function, whatever its frames say. Where no declaration was recorded
 * they have only the file of each line, and a function's lines may be in several. Then the
 * functions of one name that are inlined into that code are taken for one too.
 */
static void join_by_start(struct adder *adder)
{
	INTERN_TABLE(struct code_start) starts = { 0 };

	vector_each(location, &adder->profile->locations) {
		if (adder->profile->modules.items[location->module].addressing == ADDRESS_OPAQUE)
			continue;
		for (uint32_t i = 0; i < location->frame_count; i++) {
			uint32_t id = adder->ids.functions[location->first_frame + i];
			const struct function_entry *entry = &adder->candidates.items[id].entry;
			bool is_inlined = i + 1 < location->frame_count;
			struct code_start start = { location->address - location->function_offset,
						    entry->binary, entry->name, is_inlined, id };

			if (!adder->has_namesakes[entry->name] || (is_inlined && entry->line))
				continue;
			uint32_t first = intern_table_add(&starts, &start,
							  offsetof(struct code_start, candidate));

			join(settled(adder, id), settled(adder, starts.items[first].candidate));
		}
	}
	intern_table_deinit(&starts);
}

/* At the edges of inlined code, a compiler leaves the odd instruction with a neighbour's line. */
static bool may_be_stray(const struct adder *adder, const struct candidate *candidate)
{
	return !candidate->entry.line && !candidate->is_out_of_line &&
	       candidate->frame_count < LEAST_WITNESSES &&
	       adder->set->binaries.items[candidate->entry.binary].content;
}

/* Merges each stray into the best described function of its name in its binary. */
static void join_strays(struct adder *adder)
{
	CLEANUP(map_deinit) struct map best = { 0 };

	for (int pass = 0; pass < 2; pass++) {
		vector_each(candidate, &adder->candidates) {
			uint64_t key =
				(uint64_t)candidate->entry.binary << 32 | candidate->entry.name;
			struct candidate *rival = map_get(&best, key);

			if (!adder->has_namesakes[candidate->entry.name])
				continue;
			if (!pass && (!rival || tells_more(candidate, rival)))
				map_put(&best, key, candidate);
			if (pass && may_be_stray(adder, candidate))
				join(settled(adder, rival->same_as),
				     settled(adder, candidate->same_as));
		}
	}
}

/* The first candidate that is declared at some place and has parameters in its name. */
struct position {
	uint32_t binary;
	path_id file;
	uint32_t line;
	/* The key ends here. */
	uint32_t candidate;
};

/* gcc's inlined copies of a static C++ function have only its name, and its symbol has more. */
static void join_bare_names(struct adder *adder)
{
	INTERN_TABLE(struct position) positions = { 0 };

	for (int pass = 0; pass < 2; pass++) {
		for (uint32_t id = 1; id < adder->candidates.count; id++) {
			const struct function_entry *entry = &adder->candidates.items[id].entry;
			const char *name = profile_text(adder->profile, entry->name);
			struct position key = { entry->binary, entry->file, entry->line, id };

			if (!entry->is_local || !entry->line ||
			    (text_ends_with(name, ")") || text_ends_with(name, " const")) == pass)
				continue;
			uint32_t first = intern_table_add(&positions, &key,
							  offsetof(struct position, candidate));
			struct candidate *whole = settled(adder, positions.items[first].candidate);
			const char *whole_name = profile_text(adder->profile, whole->entry.name);

			if (text_starts_with(whole_name, name) && whole_name[strlen(name)] == '(')
				settled(adder, id)->same_as = whole->same_as;
		}
	}
	intern_table_deinit(&positions);
}

static uint32_t function_of(struct adder *adder, uint32_t id)
{
	struct candidate *candidate = settled(adder, id);
	struct function_entry entry = candidate->entry;

	if (!id || candidate->function)
		return candidate->function;
	entry.name = copy_string(adder, entry.name);
	entry.signature = copy_string(adder, entry.signature);
	candidate->function = (uint32_t)adder->set->functions.count;
	vector_push(&adder->set->functions, entry);
	return candidate->function;
}

struct function_ids function_set_add(struct function_set *set, const struct profile *profile)
{
	size_t string_count = profile->strings.texts.count;
	AUTO_FREE uint32_t *last_candidates = NEW_ARRAY(uint32_t, string_count);
	AUTO_FREE bool *has_namesakes = NEW_ARRAY(bool, string_count);
	struct adder adder = { set, profile, .last_candidates = last_candidates,
			       .has_namesakes = has_namesakes };

	adder.ids = (struct function_ids){ NEW_ARRAY(uint32_t, profile->source_frames.count),
					   NEW_ARRAY(uint32_t, profile->modules.count),
					   NEW_ARRAY(path_id, string_count) };
	vector_push(&adder.candidates, { 0 });
	vector_each(location, &profile->locations)
		add_location(&adder, location);
	join_by_start(&adder);
	join_strays(&adder);
	join_bare_names(&adder);
	for (size_t i = 0; i < profile->source_frames.count; i++)
		adder.ids.functions[i] = function_of(&adder, adder.ids.functions[i]);
	intern_table_deinit(&adder.candidates);
	set->profile_count++;
	return adder.ids;
}
