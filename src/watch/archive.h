/*
 * The folder of saved spikes, kept under a disk quota.
 *
 * A list in the folder names each file that Sonde made there, with its inode, size and mtime. Only
 * a listed file that still has all three is counted or deleted. So whatever a user adds, renames or
 * edits is left alone.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct archived_file {
	char name[64];
	uint64_t inode;
	uint64_t size;
	uint64_t modified;
};

/* To initialize one, set `path` and `quota`, and set `folder` to -1. */
struct archive {
	const char *path;
	uint64_t quota;
	int folder;
	VECTOR(struct archived_file) files; /* the oldest first */
	uint64_t deleted;
	char last_date[32];
	unsigned last_number;
};

/* Makes the folder if need be, and locks it for this process alone. May be called again. */
MUST_CHECK struct error *archive_open(struct archive *archive);
void archive_deinit(struct archive *archive);

/* "FOLDER/spike-DATE-TIME", with a number if that is taken. The caller frees the result. */
char *archive_choose_stem(struct archive *archive, const char *date);
/*
 * Lists a file that has just been made, and deletes the oldest spikes that exceed the quota. The
 * latest spike always stays.
 */
void archive_add(struct archive *archive, const char *path);
/* False if there is no spike. */
bool archive_delete_oldest(struct archive *archive);
