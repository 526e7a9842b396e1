/* A cache of source files' lines, each file read once. All zeroes is ready for use. */
#pragma once

#include "base/buffer.h"
#include "base/intern_table.h"

#define LARGEST_SOURCE_FILE (64 * MIB)

struct source_file {
	char *path;
	struct buffer text;
	VECTOR(size_t) line_starts;
};

typedef INTERN_TABLE(struct source_file) source_files;

void source_files_deinit(source_files *files);
/*
 * Opens `path` under `root`, or else Sonde's own root. -1 unless the file is there and may be
 * shown.
 */
int source_file_open(int root, const char *path);
/* Whether the path has the suffix of a source file. */
bool is_named_as_source(const char *path);
/* Reads the lines of `path` from what source_file_open() gave. */
void source_files_add(source_files *files, const char *path, int fd);
/* Whether a line of it has been asked for. */
bool source_files_holds(source_files *files, const char *path);
/* Appends the line, printable and without its indent. Appends nothing if it cannot be had. */
void source_files_append_line(source_files *files, int root, const char *path, uint32_t line,
			      struct buffer *out);
/* The same with its indent and tabs. Returns whether it could be had. */
bool source_files_append_indented(source_files *files, int root, const char *path, uint32_t line,
				  struct buffer *out);
