/*
 * The files that a traced program maps and creates in a rundir. It keeps none of them open.
 *
 * A function that fails returns -1, NULL or false, and sets errno.
 */
#pragma once

#include "trace/system.h"

/* The files that a program maps when it starts. Its children inherit the mappings. */
struct initial_rundir {
	char parent[LONGEST_PARENT]; /* as at the start, whatever becomes of the environment */
	const struct control *control;
	const struct control *roots_control; /* only if `control` had no rule table of root's yet */
	struct counters *counters;
};

extern struct initial_rundir initial_rundir;

bool initial_rundir_init(void);

/* The rundir of the process's present effective user. */
struct rundir {
	int parent;
	int fd;
	char name[FILE_NAME_SIZE];
	bool is_initial;
};

#define LOCAL_RUNDIR(name) __attribute__((cleanup(rundir_deinit))) struct rundir name

/* Fails where no drainer would look, as in a jail's own /dev/shm. Call deinit all the same. */
bool rundir_init(struct rundir *rundir);
void rundir_deinit(struct rundir *rundir);
/* Maps the rundir's counters, and links them into its parent for other users to read. */
struct counters *rundir_share_counters(const struct rundir *rundir);

/* A file that has a hidden name until it is published. A mapping of it keeps its shared lock. */
struct new_file {
	int folder;
	int fd;
	char name[FILE_NAME_SIZE];
};

/* Call new_file_deinit() even after a failure. The name starts with `prefix`. */
bool new_file_init(struct new_file *file, const struct rundir *rundir, const char *subfolder,
		   const char *prefix, size_t size);
void new_file_deinit(struct new_file *file);
bool new_file_publish(struct new_file *file);

/* Writes the catalog to PROGRAM_FOLDER for `sonde trace list`, in place of any earlier one. */
void program_file_publish(const uint8_t *catalog, size_t size);
void program_file_remove(void);
