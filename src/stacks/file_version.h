/* Notices that a file which Sonde holds open has been overwritten in place, as `cp` does. */
#pragma once

#include "base/common.h"

struct file_version {
	uint64_t size;
	uint64_t modified;
	uint64_t identity; /* from its build id or its code */
};

struct file_version file_version_of(int fd);
/* A file that was only touched still holds; `version` then takes its new time. */
bool file_version_holds(struct file_version *version, int fd);
