/*
 * A perf.data directory, as `perf record --threads` or `--kcore` makes. Its file `data` is a
 * perf.data. With --threads, the records of each ring are in data.0, data.1 and so on, with no
 * header. With --kcore, kcore_dir has a copy of the kernel's symbols.
 */
#pragma once

#include "base/input.h"
#include "base/vector.h"

/* If `input` is such a folder, it becomes the folder's `data`, under the same name. */
bool perf_folder_enter(struct input *input);

struct perf_folder_file {
	char *path;
	struct input input;
	struct span records;
};

struct perf_folder {
	char *path;	/* NULL if the input is in none */
	char *kallsyms; /* NULL if there is no copy */
	VECTOR(struct perf_folder_file) files;
};

/* `name` is that of the folder, of its `data`, or of any other perf.data. */
void perf_folder_init(struct perf_folder *folder, const char *name);
void perf_folder_deinit(struct perf_folder *folder);
/* Fills `files`, and warns of a gap in their numbers. */
MUST_CHECK struct error *perf_folder_load(struct perf_folder *folder);
