#include "runtimes/perf_map/jitdump.h"

#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#define MAGIC 0x4a695444
#define FLAG_OWN_CLOCK 1
/* How much of a record is read: all but the code itself. */
#define RECORD_START_SIZE 4096
/* The target controls the file. One call applies no more, so that draining goes on. */
#define RECORD_LIMIT 1000000

enum record_kind {
	RECORD_LOAD,
	RECORD_MOVE,
};

struct file_header {
	uint32_t magic;
	uint32_t version;
	uint32_t size;
	uint32_t machine;
	uint32_t padding;
	uint32_t pid;
	uint64_t time;
	uint64_t flags;
};

struct record_header {
	uint32_t kind;
	uint32_t size;
	uint64_t time;
};

bool jitdump_is_named(const char *path)
{
	return text_starts_with(text_base_name(path), "jit-") && text_ends_with(path, ".dump");
}

void jitdump_deinit(struct jitdump *dump)
{
	file_close(&dump->fd);
	perf_map_deinit(&dump->code);
}

static bool read_header(struct jitdump *dump)
{
	struct file_header header;

	if (pread(dump->fd, &header, sizeof(header), 0) != sizeof(header) || header.magic != MAGIC)
		return false;
	dump->offset = MAX(header.size, sizeof(header));
	dump->has_own_clock = header.flags & FLAG_OWN_CLOCK;
	return true;
}

/* JIT_CODE_LOAD and JIT_CODE_MOVE both begin with pid, tid, vma and the code's address. */
static void apply(struct jitdump *dump, uint32_t kind, struct cursor body)
{
	cursor_bytes(&body, 2 * sizeof(uint64_t));
	uint64_t address = cursor_u64(&body);
	uint64_t destination = kind == RECORD_MOVE ? cursor_u64(&body) : address;
	uint64_t size = cursor_u64(&body);

	cursor_u64(&body); /* its number */
	const struct perf_map_entry *moved =
		kind == RECORD_MOVE ? perf_map_find(&dump->code, address) : NULL;
	AUTO_FREE char *name =
		moved ? string_copy(moved->name)
		      : string_format("%.*s", kind == RECORD_LOAD ? (int)body.left : 0,
				      body.failed ? "" : (const char *)body.next);

	if (moved)
		perf_map_remove(&dump->code, moved);
	if (!body.failed)
		perf_map_add(&dump->code, destination, size, name);
}

bool jitdump_advance(struct jitdump *dump, uint64_t time)
{
	uint8_t bytes[RECORD_START_SIZE];
	struct record_header header;

	if (!dump->offset && !read_header(dump))
		return false;
	for (int i = 0; i < RECORD_LIMIT && dump->next_time <= time; i++) {
		ssize_t size = pread(dump->fd, bytes, sizeof(bytes), (off_t)dump->offset);

		if (size < (ssize_t)sizeof(header))
			return false;
		memcpy(&header, bytes, sizeof(header));
		if (header.size < sizeof(header) || (size_t)size < MIN(header.size, sizeof(bytes)))
			return false;
		dump->next_time =
			dump->has_own_clock ? 0 : header.time - (uint64_t)dump->clock_offset;
		if (dump->next_time > time)
			break;
		if (header.kind <= RECORD_MOVE)
			apply(dump, header.kind,
			      cursor_over(bytes + sizeof(header),
					  MIN(header.size, sizeof(bytes)) - sizeof(header)));
		dump->offset += header.size;
		dump->next_time = 0;
	}
	return true;
}
