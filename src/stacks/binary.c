#include "stacks/binary.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "symbols/module_files.h"

/* A build runs its compiler again and again. Keep what was learned about it in between. */
#define IDLE_LIMIT (10 * SECOND)
#define GRANULE_SIZE 256

void binaries_init(struct binaries *binaries, struct profile *profile, struct name_worker *names)
{
	*binaries = (struct binaries){ .profile = profile, .names = names };
}

static void destroy_binary(struct binary *binary)
{
	if (map_get(&binary->owner->current, binary->key) == binary)
		map_remove(&binary->owner->current, binary->key);
	if (binary->names)
		name_worker_close(binary->owner->names, binary->names);
	if (binary->file)
		unwind_tables_deinit(&binary->tables);
	elf_file_destroy(binary->file);
	map_deinit(&binary->sites);
	map_deinit(&binary->functions);
	arena_deinit(&binary->site_memory);
	file_close(&binary->fd);
	file_close(&binary->root);
	free(binary->path);
	free(binary->recorded_build_id);
	free(binary);
}

void binaries_deinit(struct binaries *binaries)
{
	vector_each(binary, &binaries->all)
		destroy_binary(*binary);
	vector_deinit(&binaries->all);
	map_deinit(&binaries->current);
}

static bool is_on_device_of(const struct stat *file, const char *folder)
{
	struct stat status;

	return !stat(folder, &status) && status.st_dev == file->st_dev;
}

/* An open file keeps its file system from being unmounted. Nobody unmounts the system's own. */
static bool may_linger(const struct binary *binary)
{
	struct stat status;

	if (binary->fd < 0 || fstat(binary->fd, &status) || !strcmp(binary->path, VDSO_PATH))
		return binary->root == OWN_ROOT;
	return binary->root == OWN_ROOT &&
	       (is_on_device_of(&status, "/") || is_on_device_of(&status, "/usr"));
}

static struct binary *add_binary(struct binaries *binaries, uint64_t key,
				 const struct mapped_range *range)
{
	struct binary *binary = NEW(struct binary);

	*binary = (struct binary){ .owner = binaries,
				   .key = key,
				   .path = mapped_file_path(range),
				   .fd = -1,
				   .root = OWN_ROOT,
				   .may_linger = true };
	map_put(&binaries->current, key, binary);
	vector_push(&binaries->all, binary);
	return binary;
}

static struct binary *find_live(struct binaries *binaries, struct mapper mapper,
				const struct mapped_range *range)
{
	/* The two vDSOs have no inode. */
	uint64_t key = range->inode ? hash_mix(hash_mix(1, range->device), range->inode)
				    : range->start > UINT32_MAX;
	struct binary *earlier = map_get(&binaries->current, key);

	/* While a file is held open, its inode cannot be reused. */
	if (earlier && earlier->fd >= 0 && file_version_holds(&earlier->version, earlier->fd))
		return earlier;
	int fd = mapped_file_open(mapper, range);
	int failure = fd < 0 ? errno : 0;

	if (fd < 0 && earlier && earlier->fd < 0)
		return earlier;
	struct binary *binary = add_binary(binaries, key, range);

	binary->fd = fd;
	binary->failure = failure;
	binary->root = mapped_file_root(mapper);
	binary->version = file_version_of(fd);
	binary->may_linger = may_linger(binary);
	return binary;
}

/* Its file is looked for only if a sample lands in it. */
static struct binary *find_recorded(struct binaries *binaries, const struct mapped_range *range)
{
	uint64_t key =
		hash_mix(hash_bytes(range->path, strlen(range->path)),
			 hash_bytes(range->build_id, strlen(range->build_id)) + range->inode);
	struct binary *binary = map_get(&binaries->current, key);

	if (!binary) {
		binary = add_binary(binaries, key, range);
		binary->recorded_build_id = string_copy(range->build_id);
		binary->recorded_range = (struct mapped_range){ .start = range->start,
								.inode = range->inode,
								.generation = range->generation,
								.path = binary->path };
	}
	return binary;
}

static void open_recorded(struct binary *binary)
{
	const struct origin *origin = &binary->owner->origin;
	const struct mapped_range *range = &binary->recorded_range;

	binary->root = file_duplicate(origin->root);
	if (*binary->recorded_build_id)
		binary->fd =
			module_file_find(origin->root, binary->path, binary->recorded_build_id);
	else if (origin->root != OWN_ROOT)
		binary->fd = file_open_regular(origin->root, binary->path, FOLLOW_LINKS);
	/* With no build id to go by, only the same inode is the same file. */
	if (binary->fd < 0 &&
	    (range->inode ? !*binary->recorded_build_id : origin->is_this_machine))
		binary->fd = mapped_file_open((struct mapper){ 0 }, range);
	binary->version = file_version_of(binary->fd);
}

struct binary *binaries_acquire(struct binaries *binaries, struct mapper mapper,
				const struct mapped_range *range)
{
	struct binary *binary = binaries->origin.is_recorded ? find_recorded(binaries, range)
							     : find_live(binaries, mapper, range);

	binary->mapping_count++;
	binary->idle_since = 0;
	return binary;
}

void binaries_sweep(struct binaries *binaries, uint64_t now)
{
	size_t kept = 0;

	binaries->sweeps++;
	vector_each(entry, &binaries->all) {
		struct binary *binary = *entry;

		if (!binary->mapping_count && !binary->idle_since)
			binary->idle_since = now;
		if (!binary->mapping_count &&
		    (!binary->may_linger || now - binary->idle_since > IDLE_LIMIT))
			destroy_binary(binary);
		else
			binaries->all.items[kept++] = binary;
	}
	binaries->all.count = kept;
}

void binaries_visit_ids(struct binaries *binaries, const struct id_visitor *visitor)
{
	vector_each(binary, &binaries->all) {
		visitor->module(visitor->context, &(*binary)->module);
		map_each(entry, &(*binary)->sites)
			visitor->location(visitor->context,
					  &((struct site *)entry->value)->location);
	}
	name_worker_visit_ids(binaries->names, visitor);
}

bool binary_is_generated(const struct binary *binary)
{
	static const char *const memory_files[] = { "/memfd:", "/dev/zero", "/anon_hugepage",
						    "/SYSV" };

	for (size_t i = 0; !binary->file && i < COUNT_OF(memory_files); i++) {
		if (text_starts_with(binary->path, memory_files[i]))
			return true;
	}
	return !binary->file && binary->fd >= 0 && !binary->recorded_build_id;
}

static const char *describe_failure(const struct binary *binary)
{
	int number = binary->failure;

	if (binary->recorded_build_id)
		return "the recorded file is not on this machine; put a copy in a folder and give "
		       "it with --symfs, or unpack the output of `perf archive`";
	if (number == ENOENT || number == ESTALE)
		return "it was deleted or replaced before Sonde could read it; root can still read "
		       "a deleted file while it is mapped";
	if (number == EMFILE)
		return "Sonde had too many files open; raise `ulimit -n`";
	return number == EACCES || number == EPERM ? "this user may not read it; run with sudo"
						   : strerror(number);
}

static void load_file(struct binary *binary)
{
	if (binary->recorded_build_id)
		open_recorded(binary);
	if (!file_version_holds(&binary->version, binary->fd)) {
		file_close(&binary->fd);
		binary->failure = ESTALE;
	}
	binary->file = elf_file_create(binary->fd);
}

void binary_load(struct binary *binary)
{
	struct profile *profile = binary->owner->profile;

	if (binary->is_loaded)
		return;
	binary->is_loaded = true;
	load_file(binary);
	if (binary_is_generated(binary))
		return;
	struct module module = { .path = strings_intern(&profile->strings, binary->path),
				 .kind = MODULE_NATIVE };

	if (!binary->file) {
		module.addressing = ADDRESS_FILE_OFFSET;
		module.build_id = strings_intern(&profile->strings, binary->recorded_build_id);
		module.instance = binary->key;
		module.problem = strings_intern(&profile->strings, describe_failure(binary));
		binary->module = profile_intern_module(profile, module);
		return;
	}
	module.addressing = ADDRESS_LINKED;
	module.build_id = strings_intern(&profile->strings, binary->file->build_id);
	module.instance = module.build_id ? 0 : binary->version.identity;
	binary->module = profile_intern_module(profile, module);
	unwind_tables_init(&binary->tables, binary->file, binary->path, binary->root);
	binary->names = name_worker_open(
		binary->owner->names, binary->module, file_duplicate(binary->fd), binary->version,
		(struct debug_search){ .root = file_take(&binary->root),
				       .skips_dwarf = binary->owner->origin.merges_functions },
		!binary->owner->origin.is_recorded);
}

/* Once for each round of draining is enough: the samples in a round were all taken before it. */
static bool is_unchanged(struct binary *binary)
{
	if (binary->checked_in != binary->owner->sweeps &&
	    !file_version_holds(&binary->version, binary->fd))
		return false;
	binary->checked_in = binary->owner->sweeps;
	return true;
}

/* A reader of recordings keeps the pages, since its user is waiting. */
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

const struct site *binary_add_site(struct binary *binary, uint64_t pc, bool is_return_address)
{
	struct profile *profile = binary->owner->profile;
	struct site_place place = { pc - is_return_address, pc - is_return_address };
	size_t known_locations = profile->locations.count;
	struct site *site;

	if (binary->file && is_unchanged(binary)) {
		site = site_build(&binary->tables, pc, is_return_address, &binary->site_memory,
				  &place);
		count_lookup(binary);
	} else {
		site = arena_allocate(&binary->site_memory, sizeof(*site));
		*site = (struct site){ .kind = SITE_TRUSTED_FRAME };
	}
	site->location = profile_intern_location(profile, binary->module, place.address,
						 place.function_start);
	if (binary->names && site->location == known_locations)
		name_worker_request(binary->owner->names, binary->names, site->location);
	map_put(&binary->sites, pc << 1 | is_return_address, site);
	return site;
}

/* A function, in the list of those that were seen in one granule of the code. */
struct known_function {
	uint64_t start;
	uint64_t size;
	const struct site *site;
	struct known_function *next;
};

const struct site *binary_function_site(struct binary *binary, uint64_t pc)
{
	struct known_function *first = map_get(&binary->functions, pc / GRANULE_SIZE);
	struct cfi_function function;

	for (const struct known_function *known = first; known; known = known->next) {
		if (pc - known->start < known->size)
			return known->site;
	}
	const struct site *site = map_get(&binary->sites, pc << 1);
	const struct elf_section *section =
		site || !binary->file ? NULL : elf_file_section_at(binary->file, pc);

	/* One description covers all of a PLT, whose entries each have a name. */
	if (!section || strstr(section->name, "plt") ||
	    !cfi_table_find(&binary->tables.cfi, pc, &function))
		return binary_site(binary, pc, false);
	struct known_function *added = arena_allocate(&binary->site_memory, sizeof(*added));

	*added = (struct known_function){ function.start, function.size,
					  binary_site(binary, function.start, false), first };
	map_put(&binary->functions, pc / GRANULE_SIZE, added);
	return added->site;
}
