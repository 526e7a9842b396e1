/* Opens the binary of a recorded module: a file, vmlinux, or what a running process has mapped. */
#pragma once

#include "model/profile.h"
#include "symbols/files/debug_files.h"

#define KERNEL_MODULE_PATH "[kernel.kallsyms]"

/* The very file that was recorded, or NULL. `vmlinux` may be NULL; the usual places are searched
 * too. */
struct elf_file *module_file_open(const struct profile *profile, const struct module *module,
				  struct debug_search search, const char *vmlinux);

/*
 * The same, from a process that still runs: in its container, or deleted. For a container's file,
 * *root becomes a descriptor of the container's root, where its debug files and sources are.
 */
struct elf_file *module_file_open_running(const struct profile *profile,
					  const struct module *module, int *root);

/* The vmlinux with this build id, from the usual places; or NULL. */
struct elf_file *module_open_vmlinux(const char *release, const char *build_id);

static inline bool module_is_kernel_image(const struct module *module)
{
	return module->addressing == ADDRESS_KERNEL_TEXT ||
	       module->addressing == ADDRESS_KERNEL_FLOATING;
}
