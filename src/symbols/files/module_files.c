#include "symbols/files/module_files.h"

#include "base/file.h"
#include "base/map.h"
#include "base/message.h"
#include "base/text.h"
#include "linux/procfs.h"
#include "symbols/elf/name_checksums.h"
#include "symbols/files/remote_file.h"

struct wanted {
	const char *build_id;
	uint64_t checksum;
	struct name_checksums checksums;
};

static bool is_same_code(const struct elf_file *file, const void *context)
{
	const struct wanted *wanted = context;

	if (*wanted->build_id)
		return debug_files_has_build_id(file, wanted->build_id);
	return wanted->checksum && elf_file_code_checksum(file) == wanted->checksum &&
	       name_checksums_admit(wanted->checksums, file);
}

char *perf_cache_path(const char *build_id, const char *kind)
{
	const char *home = getenv("HOME");

	return home && is_build_id(build_id) ? string_format("%s/.debug/.build-id/%.2s/%s/%s", home,
							     build_id, build_id + 2, kind)
					     : NULL;
}

/* Takes over `fd`, and returns it if it is the wanted file; else -1. */
static int keep_if_same(int fd, const struct wanted *wanted)
{
	struct elf_file *file = elf_file_create(fd);

	if (!file || !is_same_code(file, wanted))
		file_close(&fd);
	elf_file_destroy(file);
	return fd;
}

static int find_same_code(int root, const char *path, struct wanted wanted)
{
	AUTO_FREE char *cached = perf_cache_path(wanted.build_id, *path == '[' ? "vdso" : "elf");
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
			fd = keep_if_same(remote_file_open(places[i].root, LOCAL_MOUNT,
							   places[i].path, REMOTE_HAS_ALL),
					  &wanted);
	}
	return fd;
}

int module_file_find(int root, const char *path, const char *build_id)
{
	return find_same_code(root, path, (struct wanted){ .build_id = build_id });
}

static struct elf_file *open_vmlinux(const char *release, struct wanted wanted,
				     struct debug_search search, const char *given)
{
	static const struct {
		const char *before;
		const char *after;
	} places[] = {
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/boot/vmlinux-", "" },
		{ "/lib/modules/", "/build/vmlinux" },
	};
	struct elf_file *file = NULL;

	if (given) {
		file = debug_files_open((struct debug_search){ .root = OWN_ROOT }, given,
					is_same_code, &wanted);
		if (!file)
			message("%s is not the recorded kernel, whose build id is %s; it is not "
				"used",
				given, wanted.build_id);
	}
	for (size_t i = 0; release && !file && i < COUNT_OF(places); i++) {
		AUTO_FREE char *path =
			string_format("%s%s%s", places[i].before, release, places[i].after);

		file = debug_files_open(search, path, is_same_code, &wanted);
	}
	return file ? file : debug_files_open(search, "vmlinux", is_same_code, &wanted);
}

static struct wanted wanted_for(const struct profile *profile, const struct module *module)
{
	return (struct wanted){ profile_text(profile, module->build_id), module->instance,
				module->checksums };
}

struct elf_file *module_file_open(const struct profile *profile, const struct module *module,
				  struct debug_search search, const char *vmlinux)
{
	struct wanted wanted = wanted_for(profile, module);

	if (module_is_kernel_image(module))
		return open_vmlinux(profile_metadata(profile, METADATA_KERNEL), wanted, search,
				    vmlinux);
	AUTO_CLOSE int fd =
		find_same_code(search.root, profile_text(profile, module->path), wanted);

	return elf_file_create(fd);
}

static int open_in_container(int32_t pid, const char *path, struct map *namespaces, int *root)
{
	uint64_t inode = procfs_mount_namespace(pid);
	remote_mount mount;

	if (!inode || map_get(namespaces, inode) || !mounts_find_remote(pid, path, &mount))
		return -1;
	map_put(namespaces, inode, namespaces);
	*root = procfs_open_root(pid);
	return *root < 0 ? -1 : remote_file_open(*root, mount, path, REMOTE_HAS_ALL);
}

struct deleted_search {
	int32_t pid;
	const char *path; /* as /proc gives it once the file is deleted */
	const struct wanted *wanted;
	int fd;
};

/* Only root may follow the first link. The second serves a user's own program. */
static void try_mapping(void *context, const struct mapped_range *range)
{
	struct deleted_search *search = context;

	if (search->fd >= 0 || !text_ends_with(range->path, search->path) ||
	    mounts_by_device(range->device))
		return;
	AUTO_FREE char *by_range = procfs_mapping_path(search->pid, range);
	AUTO_FREE char *program = procfs_path(search->pid, "exe");
	const char *const links[] = { by_range, program };

	for (size_t i = 0; search->fd < 0 && i < COUNT_OF(links); i++)
		search->fd = keep_if_same(file_open_regular(OWN_ROOT, links[i], FOLLOW_LINKS),
					  search->wanted);
}

static int open_deleted(int32_t pid, const char *path, const struct wanted *wanted)
{
	AUTO_FREE char *deleted = string_format("%s" DELETED_SUFFIX, path);
	struct deleted_search search = { pid, deleted, wanted, -1 };

	procfs_each_mapping(pid, try_mapping, &search);
	return search.fd;
}

/* Any process will do, since the content is checked: a container outlives its workers. */
struct elf_file *module_file_open_running(const struct profile *profile,
					  const struct module *module, int *root)
{
	const char *path = profile_text(profile, module->path);
	struct wanted wanted = wanted_for(profile, module);
	CLEANUP(map_deinit) struct map namespaces = { 0 };
	CLEANUP(free_pointer_at) id_vector pids = { 0 };
	AUTO_CLOSE int fd = -1;

	procfs_list_processes(&pids);
	for (size_t i = 0; fd < 0 && i < pids.count; i++) {
		int32_t pid = (int32_t)pids.items[i];

		fd = keep_if_same(open_in_container(pid, path, &namespaces, root), &wanted);
		if (fd >= 0)
			break;
		file_close(root);
		fd = open_deleted(pid, path, &wanted);
	}
	return elf_file_create(fd);
}

struct elf_file *module_open_vmlinux(const char *release, const char *build_id)
{
	return open_vmlinux(release, (struct wanted){ .build_id = build_id },
			    (struct debug_search){ .root = OWN_ROOT }, NULL);
}
