#include "symbols/files/module_files.h"

#include "base/file.h"
#include "base/map.h"
#include "base/message.h"
#include "base/text.h"
#include "linux/procfs.h"
#include "symbols/files/binary_identity.h"
#include "symbols/files/remote_file.h"

static struct elf_file *open_vmlinux(const char *release, struct binary_identity wanted,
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
					binary_identity_matches, &wanted);
		if (!file)
			message("%s is not the recorded kernel, whose build id is %s; it is not "
				"used",
				given, wanted.build_id);
	}
	for (size_t i = 0; release && !file && i < COUNT_OF(places); i++) {
		AUTO_FREE char *path =
			string_format("%s%s%s", places[i].before, release, places[i].after);

		file = debug_files_open(search, path, binary_identity_matches, &wanted);
	}
	return file ? file : debug_files_open(search, "vmlinux", binary_identity_matches, &wanted);
}

struct elf_file *module_file_open(const struct profile *profile, const struct module *module,
				  struct debug_search search, const char *vmlinux)
{
	struct binary_identity wanted = binary_identity_of_module(profile, module);

	if (module_is_kernel_image(module))
		return open_vmlinux(profile_metadata(profile, METADATA_KERNEL), wanted, search,
				    vmlinux);
	AUTO_CLOSE int fd = binary_identity_find(&wanted, search.root);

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
	const struct binary_identity *wanted;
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
		search->fd = binary_identity_keep_match(
			search->wanted, file_open_regular(OWN_ROOT, links[i], FOLLOW_LINKS));
}

static int open_deleted(int32_t pid, const char *path, const struct binary_identity *wanted)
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
	struct binary_identity wanted = binary_identity_of_module(profile, module);
	CLEANUP(map_deinit) struct map namespaces = { 0 };
	CLEANUP(free_pointer_at) id_vector pids = { 0 };
	AUTO_CLOSE int fd = -1;

	procfs_list_processes(&pids);
	for (size_t i = 0; fd < 0 && i < pids.count; i++) {
		int32_t pid = (int32_t)pids.items[i];

		fd = binary_identity_keep_match(&wanted,
						open_in_container(pid, path, &namespaces, root));
		if (fd >= 0)
			break;
		file_close(root);
		fd = open_deleted(pid, path, &wanted);
	}
	return elf_file_create(fd);
}

struct elf_file *module_open_vmlinux(const char *release, const char *build_id)
{
	return open_vmlinux(release, (struct binary_identity){ .build_id = build_id },
			    (struct debug_search){ .root = OWN_ROOT }, NULL);
}
