/* Opens the very file that a process has mapped, even if it was deleted or replaced. */
#pragma once

#include "linux/mounts.h"
#include "linux/procfs.h"

#define VDSO_PATH "[vdso]"
#define VSYSCALL_PATH "[vsyscall]"

/* The task that made a mapping. Its parent is used if it has already exited. 0 is none. */
struct mapper {
	int32_t tid;
	int32_t parent_tid;
};

/* One mapping, and who made it. */
struct mapped_file {
	struct mapper mapper;
	struct mapped_range range;
};

/* Whether a file is behind the mapping. The vDSO counts as one. */
bool mapped_file_exists(const struct mapped_range *range);
/* The mapping's path as it was before the file was deleted. The caller frees it. */
char *mapped_file_path(const struct mapped_range *range);
/*
 * A descriptor, or -1 with errno set; ESTALE means that another file now has its path. The file has
 * the mapping's build id, or else its inode, whose content may have changed since.
 */
int mapped_file_open(struct mapper mapper, const struct mapped_range *range);
/* The remote mount on which opening the file could block, or LOCAL_MOUNT. */
remote_mount mapped_file_mount(struct mapper mapper, const struct mapped_range *range);
/* The task's root directory; OWN_ROOT if that is Sonde's own or cannot be opened. */
int mapped_file_root(struct mapper mapper);
/* The inode of the task's mount namespace; 0 if it is unknown. */
uint64_t mapped_file_namespace(struct mapper mapper);
/* mapped_file_open() as a remote_opener, whose context is a struct mapped_file. */
int mapped_file_opener(int root, const void *context);
