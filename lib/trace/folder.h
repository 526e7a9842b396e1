/*
 * The files that a program maps and makes in runtime folders. It keeps none of them open.
 *
 * What fails gives -1, NULL or false, and errno says why.
 */
#pragma once

#include "trace/system.h"

/* What a program maps when it starts, and its children inherit. */
struct home {
	char parent[LONGEST_PARENT]; /* which a later change of the environment does not move */
	const struct control *control;
	const struct control *roots_control; /* only where root had not yet written in that one */
	struct counters *counters;
};

extern struct home home;

bool home_init(void);

/* The folder of the user that the process is now. */
struct folder {
	int parent;
	int fd;
	char name[FILE_NAME_SIZE];
	bool is_home;
};

#define LOCAL_FOLDER(name) __attribute__((cleanup(folder_deinit))) struct folder name

/* It fails where no drainer would look, as in a jail's own /dev/shm. Call deinit all the same. */
bool folder_init(struct folder *folder);
void folder_deinit(struct folder *folder);
/* They are then also there for other users to read. */
struct counters *folder_share_counters(const struct folder *folder);

/* A file that is being made under a hidden name. Whatever maps it holds its lock. */
struct new_file {
	int folder;
	int fd;
	char name[FILE_NAME_SIZE];
};

/* Call new_file_deinit() even after a failure. The name starts with `prefix`. */
bool new_file_init(struct new_file *file, const struct folder *folder, const char *subfolder,
		   const char *prefix, size_t size);
void new_file_deinit(struct new_file *file);
bool new_file_publish(struct new_file *file);

/* Lets `sonde trace list` see the catalog, in place of any earlier one. */
void folder_announce(const uint8_t *catalog, size_t size);
void folder_withdraw(void);
