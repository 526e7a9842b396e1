/*
 * A runtime reuses addresses, so a copy that is older than a sample could give it the name of code
 * that has been replaced. The copy is therefore brought up to date in each round of draining that
 * has such a sample. One process does that for as long as the mount answers, and holds the file
 * open, so it may be deleted or its container may end.
 */
#include "runtimes/perf_map/remote_jitdump.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "symbols/files/remote_file.h"

struct remote_jitdump {
	struct jitdump *dump;
	remote_mount mount;
	struct mapped_file original;
	char *path;
	struct remote_file *file;
	uint64_t asked_at; /* for the part that is being copied; else 0 */
};

static void start_copying(struct remote_jitdump *remote)
{
	struct jitdump *dump = remote->dump;

	remote_file_destroy(remote->file);
	remote->file = remote_file_create(
		(struct remote_request){ remote->mount, OWN_ROOT, mapped_file_opener,
					 &remote->original, true, dump->offset, .follows = true });
	file_close(&dump->fd);
	dump->fd = file_duplicate(remote->file->copy);
	dump->current_until = 0;
}

struct remote_jitdump *remote_jitdump_create(struct jitdump *dump, remote_mount mount,
					     struct mapper mapper, const struct mapped_range *range)
{
	struct remote_jitdump *remote = NEW(struct remote_jitdump);

	*remote = (struct remote_jitdump){
		dump, mount, { mapper, *range }, .path = string_copy(range->path)
	};
	remote->original.range.path = remote->path;
	remote->original.range.build_id = "";
	start_copying(remote);
	return remote;
}

void remote_jitdump_destroy(struct remote_jitdump *remote)
{
	if (!remote)
		return;
	remote_file_destroy(remote->file);
	free(remote->path);
	free(remote);
}

static void ask(struct remote_jitdump *remote)
{
	if (remote->file->failure == ETIMEDOUT)
		start_copying(remote);
	/* Free the part of the copy that has been read. */
	(void)fallocate(remote->dump->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			(off_t)remote->dump->offset);
	remote->asked_at = clock_now();
	remote_file_catch_up(remote->file);
}

static int await_answer(struct remote_jitdump *remote, uint64_t timeout)
{
	int failure = remote_file_await(remote->file, REMOTE_HAS_ALL, timeout);

	if (failure == EINPROGRESS)
		return ETIMEDOUT;
	if (!failure)
		remote->dump->current_until = remote->asked_at;
	remote->asked_at = 0;
	return failure;
}

int remote_jitdump_update(struct remote_jitdump *remote, uint64_t time)
{
	if (time <= remote->dump->current_until)
		return 0;
	/* Draining never blocks twice for one request. */
	int failure = remote->asked_at ? await_answer(remote, 0) : 0;

	if (failure || time <= remote->dump->current_until)
		return failure;
	ask(remote);
	return await_answer(remote, REMOTE_STALL_LIMIT);
}

void remote_jitdump_finish(struct remote_jitdump *remote)
{
	(void)remote_jitdump_update(remote, UINT64_MAX);
}
