/*
 * A runtime reuses addresses, so a copy that is older than a sample could give it the name of code
 * that has been replaced. Each round of draining therefore takes a new copy of the unread part.
 */
#include "stacks/runtimes/remote_jit_dump.h"

#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "symbols/remote_file.h"

#define RETRY_INTERVAL (200 * MILLISECOND)

struct remote_jit_dump {
	remote_mount mount;
	struct mapper mapper;
	struct mapped_range range;
	char *path;
	struct remote_file *copying;
	uint64_t begun_at; /* that copy */
	uint64_t next_try; /* 0 unless the last one failed, or is not done */
};

struct remote_jit_dump *remote_jit_dump_create(remote_mount mount, struct mapper mapper,
					       const struct mapped_range *range)
{
	struct remote_jit_dump *remote = NEW(struct remote_jit_dump);

	*remote =
		(struct remote_jit_dump){ mount, mapper, *range, .path = string_copy(range->path) };
	remote->range.path = remote->path;
	remote->range.build_id = "";
	return remote;
}

void remote_jit_dump_destroy(struct remote_jit_dump *remote)
{
	if (!remote)
		return;
	remote_file_destroy(remote->copying);
	free(remote->path);
	free(remote);
}

static int open_dump(int root, const void *context)
{
	const struct remote_jit_dump *remote = context;

	(void)root;
	return mapped_file_open(remote->mapper, &remote->range);
}

/* Returns whether `dump` has gained a copy. */
static bool await_copy(struct remote_jit_dump *remote, struct jit_dump *dump, uint64_t timeout)
{
	if (!remote->copying) {
		remote->begun_at = clock_now();
		remote->copying = remote_file_create((struct remote_request){
			remote->mount, OWN_ROOT, open_dump, remote, true, dump->offset });
	}
	int failure = remote_file_await(remote->copying, REMOTE_HAS_ALL, timeout);

	remote->next_try = failure ? clock_now() + RETRY_INTERVAL : 0;
	if (!failure) {
		file_close(&dump->fd);
		dump->fd = file_take(&remote->copying->copy);
		dump->current_until = remote->begun_at;
	}
	if (failure != EINPROGRESS)
		remote_file_destroy(TAKE(remote->copying));
	return !failure;
}

bool remote_jit_dump_update(struct remote_jit_dump *remote, struct jit_dump *dump, uint64_t time)
{
	time = MIN(time, clock_now());
	/* The rings do not wait twice for one copy. */
	while (time > dump->current_until && clock_now() >= remote->next_try)
		await_copy(remote, dump, remote->copying ? 0 : REMOTE_STALL_LIMIT);
	return time <= dump->current_until;
}

void remote_jit_dump_finish(struct remote_jit_dump *remote, struct jit_dump *dump)
{
	if (!remote->copying || await_copy(remote, dump, REMOTE_STALL_LIMIT))
		await_copy(remote, dump, REMOTE_STALL_LIMIT);
}
