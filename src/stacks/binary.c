#include "stacks/binary.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

/* A build runs its compiler again and again. Keep what was learned about it in between. */
#define IDLE_LIMIT (10 * SECOND)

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
	arena_deinit(&binary->site_memory);
	file_close(&binary->fd);
	file_close(&binary->root);
	free(binary->path);
	free(binary);
}

void binaries_deinit(struct binaries *binaries)
{
	vector_each(binary, &binaries->all)
		destroy_binary(*binary);
	vector_deinit(&binaries->all);
	map_deinit(&binaries->current);
}

/* While a file is held open its inode cannot be reused, but it can be overwritten in place. */
static bool is_unchanged(const struct binary *binary)
{
	struct stat now;

	return !fstat(binary->fd, &now) && now.st_size == binary->status.st_size &&
	       nanoseconds_of(now.st_mtim) == nanoseconds_of(binary->status.st_mtim);
}

static struct binary *open_binary(struct binaries *binaries, uint64_t key, struct mapper mapper,
				  const struct mapped_range *range)
{
	struct binary *earlier = map_get(&binaries->current, key);
	int fd = mapped_file_open(mapper, range);
	int failure = fd < 0 ? errno : 0;

	if (fd < 0 && earlier && earlier->fd < 0)
		return earlier;
	struct binary *binary = NEW(struct binary);

	binary->owner = binaries;
	binary->key = key;
	binary->path = mapped_file_path(range);
	binary->fd = fd;
	binary->failure = failure;
	binary->root = mapped_file_root(mapper);
	if (fd >= 0)
		fstat(fd, &binary->status);
	map_put(&binaries->current, key, binary);
	vector_push(&binaries->all, binary);
	return binary;
}

struct binary *binaries_acquire(struct binaries *binaries, struct mapper mapper,
				const struct mapped_range *range)
{
	/* The two vDSOs have no inode. */
	uint64_t key = range->inode ? hash_mix(hash_mix(1, range->device), range->inode)
				    : range->start > UINT32_MAX;
	struct binary *binary = map_get(&binaries->current, key);

	if (!binary || !is_unchanged(binary))
		binary = open_binary(binaries, key, mapper, range);
	binary->mapping_count++;
	binary->idle_since = 0;
	return binary;
}

void binaries_sweep(struct binaries *binaries, uint64_t now)
{
	size_t kept = 0;

	vector_each(entry, &binaries->all) {
		struct binary *binary = *entry;

		if (!binary->mapping_count && !binary->idle_since)
			binary->idle_since = now;
		/* One that was never sampled is cheap to open again, and holding it may pin a
		 * mount. */
		if (!binary->mapping_count &&
		    now - binary->idle_since > (binary->is_loaded ? IDLE_LIMIT : 0))
			destroy_binary(binary);
		else
			binaries->all.items[kept++] = binary;
	}
	binaries->all.count = kept;
}

bool binary_is_generated(const struct binary *binary)
{
	static const char *const memory_files[] = { "/memfd:", "/dev/zero", "/anon_hugepage",
						    "/SYSV" };

	for (size_t i = 0; !binary->file && i < COUNT_OF(memory_files); i++) {
		if (text_starts_with(binary->path, memory_files[i]))
			return true;
	}
	return !binary->file && binary->fd >= 0;
}

static const char *describe_failure(int number)
{
	if (number == ENOENT || number == ESTALE)
		return "it was deleted or replaced before Sonde could open it; root can still open "
		       "such a file while it is mapped";
	if (number == EMFILE)
		return "Sonde had too many files open; raise `ulimit -n`";
	return number == EACCES || number == EPERM ? "this user may not read it; run with sudo"
						   : strerror(number);
}

void binary_load(struct binary *binary)
{
	struct profile *profile = binary->owner->profile;

	if (binary->is_loaded)
		return;
	binary->is_loaded = true;
	binary->file = elf_file_create(binary->fd);
	if (binary_is_generated(binary))
		return;
	struct module module = { .path = strings_intern(&profile->strings, binary->path),
				 .kind = MODULE_NATIVE };

	if (!binary->file) {
		module.addressing = ADDRESS_FILE_OFFSET;
		module.instance = binary->key;
		module.problem =
			strings_intern(&profile->strings, describe_failure(binary->failure));
		binary->module = profile_intern_module(profile, module);
		return;
	}
	module.addressing = ADDRESS_LINKED;
	module.build_id = strings_intern(&profile->strings, binary->file->build_id);
	module.instance = module.build_id ? 0 : elf_file_code_checksum(binary->file);
	binary->module = profile_intern_module(profile, module);
	binary->names = name_worker_open(binary->owner->names, binary->module,
					 file_duplicate(binary->fd), file_take(&binary->root));
	unwind_tables_init(&binary->tables, binary->file);
}

const struct site *binary_add_site(struct binary *binary, uint64_t pc, bool is_return_address)
{
	struct profile *profile = binary->owner->profile;
	struct site_place place = { pc - is_return_address, pc - is_return_address };
	size_t known_locations = profile->locations.count;
	struct site *site;

	if (binary->file) {
		site = site_build(&binary->tables, pc, is_return_address, &binary->site_memory,
				  &place);
	} else {
		site = arena_allocate(&binary->site_memory, sizeof(*site));
		*site = (struct site){ .kind = SITE_FRAME_POINTER };
	}
	site->location = profile_intern_location(profile, binary->module, place.address,
						 place.function_start);
	if (binary->names && site->location == known_locations)
		name_worker_request(binary->owner->names, binary->names, site->location);
	map_put(&binary->sites, pc << 1 | is_return_address, site);
	return site;
}
