/* Copies a file from a FUSE or network mount into memory, without ever waiting for the mount. */
#pragma once

#include <sys/stat.h>

#include "base/clock.h"
#include "linux/mounts.h"

/* A mount that has not answered for this long is taken to hang. */
#define REMOTE_STALL_LIMIT (500 * MILLISECOND)

enum remote_stage {
	REMOTE_STARTED,
	REMOTE_OPENED,
	REMOTE_HAS_CODE, /* and all else but the DWARF, which only symbolization needs */
	REMOTE_HAS_ALL,
};

struct remote_file {
	remote_mount mount;
	int copy;
	int reports; /* from the process that copies; -1 once it is done or given up */
	bool follows;
	enum remote_stage stage;
	int failure;
	uint64_t heard_at;
	struct stat status; /* of the original, from REMOTE_OPENED on */
};

/* It runs in another process, where `root` is the only open descriptor. -1 sets errno. */
typedef int (*remote_opener)(int root, const void *context);

struct remote_request {
	remote_mount mount;
	int root; /* borrowed; may be OWN_ROOT */
	remote_opener opener;
	const void *context;
	/* Otherwise it is copied only if it is an ELF file. The rest of a copy reads as zeroes. */
	bool is_text;
	uint64_t text_start;
	/* A followed text waits for remote_file_catch_up(). Its copy grows as the bytes arrive. */
	bool follows;
};

/* Starts the copying. */
struct remote_file *remote_file_create(struct remote_request request);
/* Ends the copying. */
void remote_file_destroy(struct remote_file *file);

/* Asks for what a followed text has gained. REMOTE_HAS_ALL is then reached anew. */
void remote_file_catch_up(struct remote_file *file);
/*
 * Returns 0 once `stage` is reached. Otherwise an errno: EINPROGRESS if `timeout` nanoseconds have
 * passed, ETIMEDOUT if the mount hangs, EFBIG if memory is short, or the opener's.
 */
int remote_file_await(struct remote_file *file, enum remote_stage stage, uint64_t timeout);

/*
 * As file_open_regular(), for an ELF file. It gives a copy, up to `stage`, if `path` is remote.
 * `mount` says that for a `root` other than Sonde's own.
 */
int remote_file_open(int root, remote_mount mount, const char *path, enum remote_stage stage);
/* For a reader that is about to open `path` itself. False if its mount does not answer. */
bool remote_file_answers(int root, const char *path);
/* As file_open_regular(), for a reader that needs the file itself. -1 if it does not answer. */
int remote_file_open_original(int root, const char *path);
