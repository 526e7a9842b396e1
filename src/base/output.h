/*
 * A file that Sonde writes for the user.
 *
 * It is made under a temporary name and takes its real one only when published. So a run that
 * fails early leaves the user's earlier file alone, and root never writes through a link or into
 * a file that someone else planted. Under sudo it belongs to the user who ran sudo.
 *
 * It starts with mode 0600. Publishing opens it up to those who may read its inputs; see
 * base/output_permissions.h. Stdout, a device or a pipe keeps its mode.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

#define OUTPUT_PRIVATE 0600 /* whatever its inputs allow */
#define OUTPUT_SHARED 0666  /* as readable as its inputs are */

struct output {
	int fd;
	char *path;
	char *temporary_name; /* NULL once published, and for stdout, a device or a pipe */
	int folder;	      /* open while it has that name */
	bool is_nameless;     /* it takes even that name only when published */
	bool is_shared;
	struct buffer pending; /* append here, then call output_flush() or output_drain() */
	uint64_t written;
	int failure; /* the errno of the first failed write; later ones are not tried */
};

/* "-" is stdout. Call output_deinit() even after a failure. */
MUST_CHECK struct error *output_init(struct output *output, const char *path, mode_t mode);
/* Adds to the file under its real name, so it needs no publishing. It makes the file private. */
MUST_CHECK struct error *output_init_appending(struct output *output, const char *path);
/*
 * For a fixed name in a folder such as /tmp. Whatever has that name is replaced, never followed,
 * and the file is private, and stays this user's even under sudo.
 */
MUST_CHECK struct error *output_init_in_shared_folder(struct output *output, const char *path);
/* Removes the file if it was never published. */
void output_deinit(struct output *output);
#define LOCAL_OUTPUT(name) CLEANUP(output_deinit) struct output name = { .fd = -1 }

/* For a file or folder that is made some other way. */
void output_give_to_sudo_user(int fd);

/* Whether it is the file or pipe that stdout is. */
bool output_is_stdout(const struct output *output);

enum earlier_file {
	REPLACE_EARLIER,
	KEEP_EARLIER_AS_OLD,
};

/* Gives the file its name. Writing may go on afterwards. */
MUST_CHECK struct error *output_publish(struct output *output, enum earlier_file earlier);

/* Writes what is pending once there is plenty. A failure waits for output_flush(). */
void output_drain(struct output *output);
/* Writes all that is pending, and reports the first failure so far. */
MUST_CHECK struct error *output_flush(struct output *output);
/* Empties the output, if it is a regular file. */
MUST_CHECK struct error *output_truncate(struct output *output);
