/* The files of the CTF trace inside a recording, put together in memory from their parts. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/vector.h"

struct file_part {
	const char *path; /* from the trace's folder */
	uint64_t offset;  /* a part at 0 starts the file anew */
	struct span bytes;
};

/* After a part was lost, the rest of its file is another with the same path. */
struct embedded_file {
	char *path;
	uint64_t offset;
	struct buffer bytes;
};

/* All zeroes is an empty set of files. */
typedef struct {
	struct embedded_file *items;
	size_t count;
	size_t capacity;
	struct map latest; /* places plus 1, by the hash of the path */
} embedded_files;

void embedded_files_deinit(embedded_files *files);
void embedded_files_add(embedded_files *files, struct file_part part);
