#include "symbols/module_files.h"

#include "base/file.h"
#include "base/message.h"
#include "base/text.h"

struct wanted {
	const char *build_id;
	uint64_t checksum;
};

static bool is_same_code(const struct elf_file *file, const void *context)
{
	const struct wanted *wanted = context;

	return *wanted->build_id
		       ? debug_files_has_build_id(file, wanted->build_id)
		       : wanted->checksum && elf_file_code_checksum(file) == wanted->checksum;
}

char *perf_cache_path(const char *build_id, const char *kind)
{
	const char *home = getenv("HOME");

	return home && is_build_id(build_id) ? string_format("%s/.debug/.build-id/%.2s/%s/%s", home,
							     build_id, build_id + 2, kind)
					     : NULL;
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

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		AUTO_CLOSE int fd = places[i].path ? file_open_regular(places[i].root,
								       places[i].path, FOLLOW_LINKS)
						   : -1;
		struct elf_file *file = elf_file_create(fd);
		bool is_same = file && is_same_code(file, &wanted);

		elf_file_destroy(file);
		if (is_same)
			return file_take(&fd);
	}
	return -1;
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

struct elf_file *module_file_open(const struct profile *profile, const struct module *module,
				  struct debug_search search, const char *vmlinux)
{
	struct wanted wanted = { profile_text(profile, module->build_id), module->instance };

	if (module_is_kernel_image(module))
		return open_vmlinux(profile_fact(profile, FACT_KERNEL), wanted, search, vmlinux);
	AUTO_CLOSE int fd =
		find_same_code(search.root, profile_text(profile, module->path), wanted);

	return elf_file_create(fd);
}

struct elf_file *module_open_vmlinux(const char *release, const char *build_id)
{
	return open_vmlinux(release, (struct wanted){ .build_id = build_id },
			    (struct debug_search){ .root = OWN_ROOT }, NULL);
}
