#include "trace/drainer/checkpoint.h"

#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "trace/rundir.h"

#define FIRST_RESERVE (32 * KIB)

struct checkpoint_header {
	uint64_t hash; /* of the rest */
	uint64_t size; /* with the header */
	uint64_t sequence;
};

static void reserve(struct checkpoint *checkpoint, size_t size)
{
	if (!fallocate(checkpoint->files[0], 0, 0, (off_t)size) &&
	    !fallocate(checkpoint->files[1], 0, 0, (off_t)size))
		checkpoint->reserved = size;
}

void checkpoint_init(struct checkpoint *checkpoint, int session)
{
	static const char *const names[] = { "checkpoint.0", "checkpoint.1" };

	*checkpoint = (struct checkpoint){ 0 };
	for (size_t i = 0; i < COUNT_OF(names); i++)
		checkpoint->files[i] =
			openat(session, names[i], O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	reserve(checkpoint, FIRST_RESERVE);
}

void checkpoint_deinit(struct checkpoint *checkpoint)
{
	file_close(&checkpoint->files[0]);
	file_close(&checkpoint->files[1]);
	buffer_deinit(&checkpoint->bytes);
}

static void put_name(struct buffer *bytes, const char *name)
{
	buffer_append(bytes, name, strlen(name) + 1);
}

static void put_counts(struct buffer *bytes, const uint64_t counts[LOSS_CAUSE_COUNT])
{
	for (size_t i = 0; i < LOSS_CAUSE_COUNT; i++)
		buffer_append_uleb(bytes, counts[i]);
}

static void put_totals(struct buffer *bytes, const struct user_source *source)
{
	buffer_append(bytes, &source->untraced, sizeof(source->untraced));
	buffer_append_uleb(bytes, source->sink_count);
	for (size_t i = 0; i < source->sink_count; i++) {
		const struct channel_sink *sink = &source->sinks[i];

		buffer_append_uleb(bytes, sink->channel->kept_count);
		buffer_append_uleb(bytes, sink->channel->lost_count);
		buffer_append_uleb(bytes, sink->channel->unwritten_count);
		put_counts(bytes, sink->lost);
	}
	buffer_append_uleb(bytes, source->users.count);
	vector_each(user, &source->users) {
		buffer_append_uleb(bytes, user->counters.inode);
		for (size_t i = 0; i < source->sink_count; i++)
			put_counts(bytes, user->passed_losses[i]);
	}
}

/* Saves the thread record too, since the start of its chunk may have been punched out. */
static void put_pool(struct buffer *bytes, const struct pool_reader *pool)
{
	put_name(bytes, pool->name);
	buffer_append_uleb(bytes, pool->cursors.count);
	vector_each(cursor, &pool->cursors) {
		buffer_append_uleb(bytes, cursor->seen);
		buffer_append_uleb(bytes, cursor->offset);
		if (!cursor->offset)
			continue;
		buffer_append_uleb(bytes, cursor->first_event);
		buffer_append(bytes, &cursor->thread, sizeof(cursor->thread));
	}
}

static uint64_t hash_of(const struct buffer *bytes, size_t size)
{
	return hash_bytes(bytes->data + sizeof(uint64_t), size - sizeof(uint64_t));
}

static void write_out(struct checkpoint *checkpoint)
{
	struct buffer *bytes = &checkpoint->bytes;
	struct checkpoint_header header = { 0, bytes->size, ++checkpoint->sequence };

	memcpy(bytes->data, &header, sizeof(header));
	header.hash = hash_of(bytes, bytes->size);
	memcpy(bytes->data, &header, sizeof(header));
	if (2 * bytes->size > checkpoint->reserved)
		reserve(checkpoint, 4 * bytes->size);
	if (pwrite(checkpoint->files[header.sequence % 2], bytes->data, bytes->size, 0) ==
	    (ssize_t)bytes->size)
		return;
	/* Invalidates the older checkpoint, whose restoring would truncate good events. */
	(void)!pwrite(checkpoint->files[(header.sequence + 1) % 2],
		      &(struct checkpoint_header){ 0 }, sizeof(header), 0);
}

void checkpoint_save(struct checkpoint *checkpoint, const struct user_source *source,
		     const struct ctf_writer *writer, const char *path)
{
	struct buffer *bytes = &checkpoint->bytes;

	bytes->size = 0;
	buffer_append(bytes, &(struct checkpoint_header){ 0 }, sizeof(struct checkpoint_header));
	put_name(bytes, path);
	buffer_append(bytes, writer->identity.uuid, CTF_UUID_SIZE);
	vector_each(channel, &writer->channels) {
		vector_each(stream, &(*channel)->streams) {
			put_name(bytes, (*stream)->name);
			buffer_append_uleb(bytes, (*stream)->packets.offset);
		}
	}
	put_name(bytes, "");
	put_totals(bytes, source);
	vector_each(pool, &source->pools)
		put_pool(bytes, *pool);
	write_out(checkpoint);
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

/*
 * Truncates the stream files. The folder may be another user's by now, so only a file that has the
 * trace's UUID is touched.
 */
static void truncate_streams(const char *path, const uint8_t *uuid, struct cursor files)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	CLEANUP(free_pointer_at) text_vector names = { 0 };
	AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct ctf_packet_header header;

	rundir_list(folder, &arena, &names);
	vector_each(name, &names) {
		AUTO_CLOSE int fd = rundir_open_file(folder, *name, O_RDWR);

		if (read(fd, &header, sizeof(header)) == sizeof(header) &&
		    !memcmp(header.uuid, uuid, CTF_UUID_SIZE))
			(void)!ftruncate(fd, (off_t)saved_size(files, *name));
	}
}

static void take_counts(struct cursor *saved, uint64_t counts[LOSS_CAUSE_COUNT])
{
	for (size_t i = 0; i < LOSS_CAUSE_COUNT; i++)
		counts[i] = cursor_uleb(saved);
}

static void take_object(struct cursor *saved, void *object, size_t size)
{
	const uint8_t *bytes = cursor_bytes(saved, size);

	if (bytes)
		memcpy(object, bytes, size);
}

/* A session only gains channels, so the sinks are in the same order. */
static void restore_totals(struct user_source *source, struct cursor *saved)
{
	take_object(saved, &source->untraced, sizeof(source->untraced));
	uint64_t saved_count = cursor_uleb(saved);
	size_t sink_count = MIN(saved_count, source->sink_count);

	for (struct channel_sink *sink = source->sinks; sink < source->sinks + sink_count; sink++) {
		sink->channel->kept_count = cursor_uleb(saved);
		sink->channel->lost_count = cursor_uleb(saved);
		sink->channel->unwritten_count = cursor_uleb(saved);
		take_counts(saved, sink->lost);
	}
	for (uint64_t left = cursor_uleb(saved); left && !saved->failed; left--) {
		uint64_t inode = cursor_uleb(saved);
		struct traced_user gone;
		struct traced_user *found = &gone;

		vector_each(user, &source->users)
			found = user->counters.inode == inode ? user : found;
		for (size_t i = 0; i < sink_count; i++)
			take_counts(saved, found->passed_losses[i]);
	}
}

static void restore_pool(struct user_source *source, struct cursor *saved)
{
	const char *name = cursor_string(saved);
	struct pool_reader *found = NULL;

	vector_each(pool, &source->pools)
		found = strcmp((*pool)->name, name) ? found : *pool;
	for (uint64_t left = cursor_uleb(saved); left && !saved->failed; left--) {
		struct chunk_cursor cursor = { .seen = cursor_uleb(saved) };
		struct thread_record thread = { 0 };

		cursor.offset = (uint32_t)cursor_uleb(saved);
		if (cursor.offset) {
			cursor.first_event = cursor_uleb(saved);
			take_object(saved, &thread, sizeof(thread));
		}
		if (found && cursor.offset)
			pool_reader_set_thread(found, &cursor, &thread);
		if (found)
			vector_push(&found->cursors, cursor);
	}
}

/* The body of the newest checkpoint that is whole. */
static struct cursor read_newest(struct checkpoint *checkpoint)
{
	for (size_t i = 0; i < COUNT_OF(checkpoint->files); i++) {
		struct checkpoint_header header;
		LOCAL_BUFFER(bytes);

		if (!file_read_rest(checkpoint->files[i], SIZE_MAX, &bytes) ||
		    bytes.size < sizeof(header))
			continue;
		memcpy(&header, bytes.data, sizeof(header));
		if (header.size < sizeof(header) || header.size > bytes.size ||
		    header.hash != hash_of(&bytes, header.size) ||
		    header.sequence <= checkpoint->sequence)
			continue;
		checkpoint->sequence = header.sequence;
		checkpoint->bytes.size = 0;
		buffer_append(&checkpoint->bytes, bytes.data + sizeof(header),
			      header.size - sizeof(header));
	}
	return cursor_over(checkpoint->bytes.data, checkpoint->bytes.size);
}

void checkpoint_restore(struct checkpoint *checkpoint, struct user_source *source)
{
	struct cursor saved = read_newest(checkpoint);
	const char *path = cursor_string(&saved);
	const uint8_t *uuid = cursor_bytes(&saved, CTF_UUID_SIZE);

	if (!uuid)
		return;
	truncate_streams(path, uuid, saved);
	while (*cursor_string(&saved))
		cursor_uleb(&saved);
	restore_totals(source, &saved);
	while (saved.left)
		restore_pool(source, &saved);
}
