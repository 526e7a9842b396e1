#include "session/checkpoint.h"

#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "session/runtime.h"

#define CHECKPOINT_FILE "checkpoint"

static void put_name(struct buffer *bytes, const char *name)
{
	buffer_append(bytes, name, strlen(name) + 1);
}

void checkpoint_save(int session, const struct user_source *source, const struct ctf_writer *writer,
		     const char *path)
{
	LOCAL_BUFFER(bytes);

	put_name(&bytes, path);
	buffer_append(&bytes, writer->identity.uuid, CTF_UUID_SIZE);
	vector_each(channel, &writer->channels) {
		vector_each(lane, &(*channel)->lanes) {
			put_name(&bytes, (*lane)->name);
			buffer_append_uleb(&bytes, (*lane)->packets.offset);
		}
	}
	put_name(&bytes, "");
	vector_each(pool, &source->pools) {
		put_name(&bytes, (*pool)->name);
		buffer_append_uleb(&bytes, (*pool)->lost);
		buffer_append_uleb(&bytes, (*pool)->cursors.count);
		vector_each(cursor, &(*pool)->cursors)
			buffer_append_uleb(&bytes, cursor->seen);
	}
	/* An older one would have good events cut away. */
	if (error_discard(runtime_save(session, CHECKPOINT_FILE, bytes.data, bytes.size)))
		unlinkat(session, CHECKPOINT_FILE, 0);
}

static uint64_t saved_size(struct cursor files, const char *wanted)
{
	while (files.left) {
		const char *name = cursor_string(&files);
		uint64_t size = cursor_uleb(&files);

		if (!*name || !strcmp(name, wanted))
			return *name ? size : 0;
	}
	return 0;
}

/* The folder may be another user's by now, so only a file that has the trace's UUID is touched. */
static void cut_back(const char *path, const uint8_t *uuid, struct cursor files)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	CLEANUP(free_pointer_at) text_vector names = { 0 };
	AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct ctf_packet_header header;

	runtime_list(folder, &arena, &names);
	vector_each(name, &names) {
		AUTO_CLOSE int fd = runtime_open_file(folder, *name, O_RDWR);

		if (read(fd, &header, sizeof(header)) == sizeof(header) &&
		    !memcmp(header.uuid, uuid, CTF_UUID_SIZE))
			(void)!ftruncate(fd, (off_t)saved_size(files, *name));
	}
}

static void restore_pool(struct user_source *source, struct cursor *saved)
{
	const char *name = cursor_string(saved);
	uint64_t lost = cursor_uleb(saved);
	uint64_t count = cursor_uleb(saved);
	struct pool_reader *found = NULL;

	vector_each(pool, &source->pools)
		found = strcmp((*pool)->name, name) ? found : *pool;
	if (found)
		found->lost = lost;
	for (uint64_t i = 0; i < count && !saved->failed; i++) {
		uint64_t seen = cursor_uleb(saved);

		if (found)
			vector_push(&found->cursors, { .seen = seen });
	}
}

void checkpoint_restore(int session, struct user_source *source)
{
	LOCAL_BUFFER(bytes);

	if (!file_read_trusted(session, CHECKPOINT_FILE, &bytes))
		return;
	struct cursor saved = cursor_over(bytes.data, bytes.size);
	const char *path = cursor_string(&saved);
	const uint8_t *uuid = cursor_bytes(&saved, CTF_UUID_SIZE);

	if (uuid)
		cut_back(path, uuid, saved);
	while (*cursor_string(&saved))
		cursor_uleb(&saved);
	while (saved.left)
		restore_pool(source, &saved);
}
