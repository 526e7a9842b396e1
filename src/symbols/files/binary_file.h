/*
 * An open binary, with its version to detect changes and the root under which its debug files are.
 */
#pragma once

#include "symbols/files/debug_files.h"
#include "symbols/files/file_version.h"
#include "symbols/files/remote_file.h"

struct binary_file {
	int fd;
	int root;	    /* of the process that mapped it */
	remote_mount mount; /* of the original */
	struct file_version version;
	bool is_copy;		    /* in Sonde's own memory, so it cannot change */
	struct remote_file *remote; /* while its DWARF may still be on the way */
};

#define NO_BINARY_FILE ((struct binary_file){ .fd = -1, .root = OWN_ROOT })

/* Closes the descriptors, and keeps the version. */
void binary_file_close(struct binary_file *file);
/* Hands it over from a variable that would otherwise be closed. */
struct binary_file binary_file_take(struct binary_file *file);
/* Another descriptor for another thread. The root and the wait for the DWARF go with it. */
struct binary_file binary_file_share(struct binary_file *file);

/* Whether the file is open, and still has its version's content. */
bool binary_file_holds(struct binary_file *file);
