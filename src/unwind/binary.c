#include "unwind/binary.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "symbols/files/binary_identity.h"

#define GRANULE_SIZE 256

struct binary *binary_create(struct binaries *owner, const struct mapped_range *range)
{
	struct binary *binary = NEW(struct binary);

	*binary = (struct binary){ .owner = owner,
				   .path = mapped_file_path(range),
				   .build_id = string_copy(range->build_id),
				   .source = NO_BINARY_FILE };
	binary->range = (struct mapped_range){ .start = range->start,
					       .inode = range->inode,
					       .generation = range->generation,
					       .path = binary->path };
	return binary;
}

void binary_destroy(struct binary *binary)
{
	if (!binary)
		return;
	if (binary->symbols)
		symbolizer_thread_close(binary->owner->symbolizer, binary->symbols);
	if (binary->file)
		unwind_tables_deinit(&binary->tables);
	elf_file_destroy(binary->file);
	elf_file_set_deinit(&binary->files);
	map_deinit(&binary->unwind_rules);
	map_deinit(&binary->functions);
	arena_deinit(&binary->unwind_rule_memory);
	binary_file_close(&binary->source);
	free(binary->path);
	free(binary->build_id);
	free(binary);
}

void binary_detach(struct binary *binary)
{
	if (binary->symbols_have_file)
		symbolizer_thread_detach(binary->owner->symbolizer, binary->symbols);
	binary->symbols_have_file = false;
	elf_file_set_detach(&binary->files);
	binary_file_close(&binary->source);
	binary->is_detached = true;
}

bool binary_attach(struct binary *binary, struct binary_file *source)
{
	binary->is_stale =
		!elf_file_set_attach(&binary->files, source->fd, source->root, source->mount);
	if (binary->is_stale)
		return false;
	binary->source = binary_file_take(source);
	binary->is_detached = false;
	return true;
}

bool binary_is_intact(struct binary *binary)
{
	if (binary->is_stale || binary->source.fd < 0)
		return false;
	binary->is_stale = !binary_file_holds(&binary->source);
	return !binary->is_stale;
}

bool binary_is_generated(const struct binary *binary)
{
	static const char *const memory_files[] = { "/memfd:", "/dev/zero", "/anon_hugepage",
						    "/SYSV" };

	for (size_t i = 0; !binary->file && i < COUNT_OF(memory_files); i++) {
		if (text_starts_with(binary->path, memory_files[i]))
			return true;
	}
	return !binary->file && binary->source.fd >= 0 && !binary->owner->origin.is_recorded;
}

static const char *describe_failure(const struct binary *binary)
{
	switch (binary->failure) {
	case ENOENT:
	case ESTALE:
		return geteuid() && !*binary->build_id
			       ? "it was deleted or replaced before Sonde could read it; root can "
				 "still read a deleted file while it is mapped"
			       : "it was deleted or replaced before Sonde could read it";
	case ETIMEDOUT:
		return "its file system did not answer in time";
	case EFBIG:
		return "it is on a FUSE or network mount, and too large to copy to memory";
	case EMFILE:
		return "Sonde had too many files open; raise `ulimit -n`";
	case EACCES:
	case EPERM:
		return "this user may not read it; run with sudo";
	default:
		return strerror(binary->failure);
	}
}

static char *explain_failure(const struct binary *binary)
{
	const char *cause = describe_failure(binary);

	if (binary->owner->origin.is_recorded)
		return string_copy(
			"the recorded file is not on this machine; put a copy in a folder "
			"and give it with --symfs, or unpack the output of `perf archive`");
	if (strchr(cause, ';'))
		return string_copy(cause);
	return *binary->build_id
		       ? string_format("%s; give a copy of that build with --symfs (build id %s)",
				       cause, binary->build_id)
		       : string_format("%s; record it again", cause);
}

static void open_recorded(struct binary *binary)
{
	const struct origin *origin = &binary->owner->origin;
	const struct mapped_range *range = &binary->range;
	struct binary_file *source = &binary->source;

	source->root = file_duplicate(origin->root);
	if (*binary->build_id)
		source->fd = binary_identity_find(
			&(struct binary_identity){ binary->path, .build_id = binary->build_id },
			origin->root);
	else if (origin->root != OWN_ROOT)
		source->fd = file_open_regular(origin->root, binary->path, FOLLOW_LINKS);
	/* Without a build id, only the same inode is the same file. */
	if (source->fd < 0 && (range->inode ? !*binary->build_id : origin->is_this_machine) &&
	    remote_file_answers(OWN_ROOT, binary->path))
		source->fd = mapped_file_open((struct mapper){ 0 }, range);
	source->version = file_version_of(source->fd);
	uint64_t written_at = binary->owner->profile->written_at;

	/* The inode may have been overwritten since. */
	if (range->inode && !*binary->build_id && origin->root == OWN_ROOT && written_at &&
	    source->version.stamp.modified > written_at)
		file_close(&source->fd);
}

static void load_file(struct binary *binary)
{
	if (binary->owner->origin.is_recorded)
		open_recorded(binary);
	if (binary->source.version.identity)
		binary->file = elf_file_create(binary->source.fd);
	if (binary->source.fd >= 0 && !binary_is_intact(binary)) {
		elf_file_destroy(TAKE(binary->file));
		binary_file_close(&binary->source);
		binary->failure = ESTALE;
	}
}

static module_id describe_module(const struct binary *binary)
{
	struct profile *profile = binary->owner->profile;
	const struct elf_file *file = binary->file;
	struct module module = {
		.path = strings_intern(&profile->strings, binary->path),
		.build_id =
			strings_intern(&profile->strings, file ? file->build_id : binary->build_id),
		.kind = MODULE_NATIVE,
		.addressing = file ? ADDRESS_LINKED : ADDRESS_FILE_OFFSET,
	};
	AUTO_FREE char *problem = file ? NULL : explain_failure(binary);

	module.problem = strings_intern(&profile->strings, problem);
	if (!module.build_id && file) {
		module.instance = binary->source.version.code_checksum;
		module.checksums = binary->source.version.checksums;
	} else if (!module.build_id) {
		module.instance = binary->range.inode;
	}
	return profile_intern_module(profile, module);
}

void binary_load(struct binary *binary)
{
	struct binaries *binaries = binary->owner;

	if (binary->is_loaded)
		return;
	binary->is_loaded = true;
	load_file(binary);
	if (binary_is_generated(binary))
		return;
	binary->module = *binary->path ? describe_module(binary) : 0;
	if (!binary->file)
		return;
	elf_file_set_add(&binary->files, binary->file, -1, NULL);
	unwind_tables_init(&binary->tables, binary->file, binary->path,
			   (struct debug_search){ .root = binary->source.root,
						  .mount = binary->source.mount,
						  .skips_dwarf = true,
						  .opened = &binary->files });
	binary->symbols = symbol_source_create(binary->path, binary->file->build_id,
					       binaries->origin.merges_functions,
					       !binaries->origin.is_recorded);
}

/*
 * Counts a lookup in unwind tables, and releases the files' resident pages every so often. When
 * reading a recording the pages stay, since speed matters more there.
 */
static void count_lookup(struct binary *binary)
{
	struct binaries *binaries = binary->owner;

	binary->has_resident_pages = true;
	if (binaries->origin.is_recorded || ++binaries->lookups % LOOKUPS_BETWEEN_RELEASES)
		return;
	vector_each(entry, &binaries->all) {
		if (!(*entry)->has_resident_pages)
			continue;
		elf_file_release_pages((*entry)->file);
		elf_file_release_pages((*entry)->tables.debug_file);
		(*entry)->has_resident_pages = false;
	}
}

static void request_name(struct binary *binary, location_id location)
{
	struct symbolizer_thread *worker = binary->owner->symbolizer;

	if (!binary->symbols_have_file)
		symbolizer_thread_attach(worker, binary->symbols,
					 binary_file_share(&binary->source));
	binary->symbols_have_file = true;
	symbolizer_thread_request(worker, binary->symbols, location);
}

/* NULL if the file changed while the rule was read. */
static struct unwind_rule *read_rule(struct binary *binary, uint64_t pc, bool is_return_address,
				     struct unwind_rule_place *place)
{
	struct unwind_rule_place found;

	if (!binary->file || !binary_is_intact(binary))
		return NULL;
	struct unwind_rule *rule = unwind_rule_build(&binary->tables, pc, is_return_address,
						     &binary->unwind_rule_memory, &found);

	count_lookup(binary);
	if (!binary_is_intact(binary))
		return NULL;
	*place = found;
	return rule;
}

const struct unwind_rule *binary_add_rule(struct binary *binary, uint64_t pc,
					  bool is_return_address)
{
	struct profile *profile = binary->owner->profile;
	struct unwind_rule_place place = { pc - is_return_address, pc - is_return_address };
	struct unwind_rule *rule = read_rule(binary, pc, is_return_address, &place);

	if (!rule) {
		rule = arena_allocate(&binary->unwind_rule_memory, sizeof(*rule));
		*rule = (struct unwind_rule){ .kind = UNWIND_TRUSTED_FRAME };
	}
	rule->location = profile_intern_location(profile, binary->module, place.address,
						 place.function_start);
	if (binary->symbols && !profile->locations.items[rule->location].frame_count)
		request_name(binary, rule->location);
	map_put(&binary->unwind_rules, pc << 1 | is_return_address, rule);
	return rule;
}

/* A function, in the list of those seen in one granule (an aligned range) of the code. */
struct known_function {
	uint64_t start;
	uint64_t size;
	const struct unwind_rule *rule;
	struct known_function *next;
};

const struct unwind_rule *binary_function_rule(struct binary *binary, uint64_t pc)
{
	struct known_function *first = map_get(&binary->functions, pc / GRANULE_SIZE);
	struct cfi_function function;

	for (const struct known_function *known = first; known; known = known->next) {
		if (pc - known->start < known->size)
			return known->rule;
	}
	const struct unwind_rule *rule = map_get(&binary->unwind_rules, pc << 1);
	const struct elf_section *section =
		rule || !binary->file ? NULL : elf_file_section_at(binary->file, pc);

	/* One FDE covers a whole PLT, whose entries each have a name. */
	if (!section || strstr(section->name, "plt") ||
	    !cfi_table_find(&binary->tables.cfi, pc, &function))
		return binary_rule(binary, pc, false);
	struct known_function *added = arena_allocate(&binary->unwind_rule_memory, sizeof(*added));

	*added = (struct known_function){ function.start, function.size,
					  binary_rule(binary, function.start, false), first };
	map_put(&binary->functions, pc / GRANULE_SIZE, added);
	return added->rule;
}
