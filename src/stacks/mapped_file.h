/* Gets hold of the very file that a process has mapped, even if it was deleted or replaced. */
#pragma once

#include "kernel/procfs.h"

#define VDSO_PATH "[vdso]"

/* The task that made a mapping. Its parent stands in for it if it has already exited. 0 is none. */
struct mapper {
	int32_t tid;
	int32_t parent_tid;
};

/* The mapping's path as it was before the file was deleted. The caller frees it. */
char *mapped_file_path(const struct mapped_range *range);
/* A descriptor, or -1 with errno set; ESTALE means that another file now has its path. */
int mapped_file_open(struct mapper mapper, const struct mapped_range *range);
/* The task's root directory, or OWN_ROOT if that is the same or cannot be had. */
int mapped_file_root(struct mapper mapper);
