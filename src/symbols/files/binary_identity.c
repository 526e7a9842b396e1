/*
 * A binary is known by its build id. Without one, a recording has checksums of its code and names,
 * and a trace has the fingerprint that Sonde's library adds. LTTng's traces and those of Sonde 1.0
 * have no fingerprint. There, the file must have the traced size in memory, and must not have
 * changed since the trace saw it loaded. That goes by its change time, which no tool can set back.
 */
#include "symbols/files/binary_identity.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "symbols/elf/name_checksums.h"
#include "symbols/files/debug_files.h"
#include "symbols/files/remote_file.h"

struct binary_identity binary_identity_of_module(const struct profile *profile,
						 const struct module *module)
{
	return (struct binary_identity){ profile_text(profile, module->path),
					 profile_text(profile, module->build_id), module->instance,
					 .checksums = module->checksums };
}

bool binary_identity_matches(const struct elf_file *file, const void *identity)
{
	const struct binary_identity *wanted = identity;

	if (*wanted->build_id)
		return debug_files_has_build_id(file, wanted->build_id);
	return wanted->code_checksum && elf_file_code_checksum(file) == wanted->code_checksum &&
	       name_checksums_admit(wanted->checksums, file);
}

int binary_identity_keep_match(const struct binary_identity *identity, int fd)
{
	struct elf_file *file = elf_file_create(fd);

	if (!file || !binary_identity_matches(file, identity))
		file_close(&fd);
	elf_file_destroy(file);
	return fd;
}

char *perf_cache_path(const char *build_id, const char *kind)
{
	const char *home = getenv("HOME");

	return home && is_build_id(build_id) ? string_format("%s/.debug/.build-id/%.2s/%s/%s", home,
							     build_id, build_id + 2, kind)
					     : NULL;
}

static bool is_unchanged_since(int fd, int64_t time)
{
	struct stat status;

	return !fstat(fd, &status) && (int64_t)nanoseconds_of(status.st_ctim) <= time;
}

static int open_if_unchanged(const struct binary_identity *identity)
{
	AUTO_CLOSE int fd = remote_file_open_original(OWN_ROOT, identity->path);
	struct elf_file *file = elf_file_create(fd);
	struct load_range range = file ? elf_file_load_range(file) : (struct load_range){ 0 };
	bool is_same = file && is_unchanged_since(fd, identity->loaded_by) &&
		       range.end - range.start == identity->memory_size;

	elf_file_destroy(file);
	return is_same ? file_take(&fd) : -1;
}

static int open_if_same(const struct binary_identity *identity, int root, const char *path)
{
	if (*identity->build_id || !identity->fingerprint.size)
		return binary_identity_keep_match(
			identity, remote_file_open(root, LOCAL_MOUNT, path, REMOTE_HAS_ALL));
	/* A fingerprint has the modification time, which a copy in memory would lose. */
	AUTO_CLOSE int fd = remote_file_open_original(root, path);

	return fingerprint_matches(fingerprint_take(fd), identity->fingerprint) ? file_take(&fd)
										: -1;
}

int binary_identity_find(const struct binary_identity *identity, int root)
{
	if (!*identity->build_id && !identity->fingerprint.size && identity->memory_size)
		return open_if_unchanged(identity);
	const char *path = identity->path;
	AUTO_FREE char *cached = perf_cache_path(identity->build_id, *path == '[' ? "vdso" : "elf");
	/* People also gather their binaries in one flat folder for --symfs. */
	const struct {
		int root;
		const char *path;
	} places[] = { { root, path },
		       { root, root == OWN_ROOT ? NULL : text_base_name(path) },
		       { OWN_ROOT, path },
		       { OWN_ROOT, cached } };
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < COUNT_OF(places); i++) {
		if (places[i].path)
			fd = open_if_same(identity, places[i].root, places[i].path);
	}
	return fd;
}

bool binary_identity_is_same(const struct binary_identity *one, const struct binary_identity *other)
{
	if (strcmp(one->path, other->path) != 0 || strcmp(one->build_id, other->build_id) != 0 ||
	    !fingerprint_matches(one->fingerprint, other->fingerprint))
		return false;
	if (*one->build_id || one->fingerprint.size)
		return true;
	AUTO_CLOSE int fd = remote_file_open_original(OWN_ROOT, one->path);

	return one->memory_size == other->memory_size &&
	       is_unchanged_since(fd, one->loaded_by) == is_unchanged_since(fd, other->loaded_by);
}
