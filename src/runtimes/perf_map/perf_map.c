#include "runtimes/perf_map/perf_map.h"

#include <ctype.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text_encoding.h"

#define READ_SIZE (256 * KIB)
/* The target controls the file. One update reads no more, so that draining goes on. */
#define UPDATE_LIMIT (64 * MIB)
#define MEMORY_LIMIT (512 * MIB)
/* What the tree and the allocator add to an entry. */
#define NODE_SIZE 48

void perf_map_deinit(struct perf_map *map)
{
	tdestroy(map->tree, free);
	buffer_deinit(&map->last_line);
	*map = (struct perf_map){ 0 };
}

/* Ranges that overlap compare equal. */
static int compare_entries(const void *left, const void *right)
{
	const struct perf_map_entry *a = left;
	const struct perf_map_entry *b = right;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

const struct perf_map_entry *perf_map_find(const struct perf_map *map, uint64_t address)
{
	struct perf_map_entry key = { address, address + 1 };
	struct perf_map_entry **found = tfind(&key, &map->tree, compare_entries);

	return found ? *found : NULL;
}

static size_t memory_for(const char *name)
{
	return NODE_SIZE + sizeof(struct perf_map_entry) + strlen(name);
}

void perf_map_remove(struct perf_map *map, const struct perf_map_entry *entry)
{
	map->memory -= memory_for(entry->name);
	tdelete(entry, &map->tree, compare_entries);
	free((void *)entry);
}

void perf_map_add(struct perf_map *map, uint64_t start, uint64_t size, const char *name)
{
	struct perf_map_entry **found;

	if (!*name || start + size <= start)
		return;
	struct perf_map_entry *entry = allocate_zeroed(1, sizeof(*entry) + strlen(name) + 1);

	entry->start = start;
	entry->end = start + size;
	memcpy(entry->name, name, strlen(name) + 1);
	while ((found = tsearch(entry, &map->tree, compare_entries)) && *found != entry)
		perf_map_remove(map, *found);
	map->memory += memory_for(name);
	/* Overlapped entries are removed even so, since a stale name would be a wrong one. */
	if (!found || map->memory > MEMORY_LIMIT)
		perf_map_remove(map, entry);
}

static bool take_hex(char **text, uint64_t *value)
{
	*text += strspn(*text, " \t");
	if (!isxdigit((unsigned char)**text))
		return false;
	*value = strtoull(*text, text, 16);
	return **text == ' ' || **text == '\t';
}

/* A line reads "START SIZE name", in hex. */
static void parse_line(struct perf_map *map, const char *text, size_t length)
{
	AUTO_FREE char *line = string_format("%.*s", (int)length, text);
	char *rest = line;
	uint64_t start;
	uint64_t size;

	if (!take_hex(&rest, &start) || !take_hex(&rest, &size))
		return;
	rest += strspn(rest, " \t");
	length = strlen(rest);
	while (length && strchr(" \t", rest[length - 1]))
		length--;
	rest[length] = '\0';
	perf_map_add(map, start, size, rest);
}

/* Returns how many bytes made up whole lines. */
static size_t parse_lines(struct perf_map *map, const char *text, size_t size)
{
	size_t previous = 0;
	size_t start = 0;

	for (size_t i = 0; i < size; i++) {
		if (text[i] != '\n' && text[i] != '\r')
			continue;
		parse_line(map, text + start, i - start);
		previous = i > start ? start : previous;
		start = i + 1;
	}
	if (start) {
		map->last_line.size = 0;
		buffer_append(&map->last_line, text + previous, start - previous);
	}
	return start;
}

bool perf_map_drop_if_rewritten(struct perf_map *map, int fd)
{
	size_t size = map->last_line.size;
	AUTO_FREE char *line = reallocate(NULL, size + 1, 1);

	if (!size || (pread(fd, line, size, (off_t)(map->offset - size)) == (ssize_t)size &&
		      !memcmp(line, map->last_line.data, size)))
		return false;
	perf_map_deinit(map);
	return true;
}

/* No runtime writes a byte order mark. So an editor has saved this map, and it is whole. */
static void parse_saved_map(struct perf_map *map, int fd)
{
	LOCAL_BUFFER(text);

	lseek(fd, 0, SEEK_SET);
	(void)file_read_rest(fd, UPDATE_LIMIT, &text);
	map->offset = text.size;
	text_encoding_decode_buffer(&text);
	buffer_append_byte(&text, '\n');
	parse_lines(map, text.data, text.size);
	map->last_line.size = 0;
}

void perf_map_update(struct perf_map *map, int fd, bool is_final)
{
	AUTO_FREE char *text = reallocate(NULL, READ_SIZE, 1);
	struct stat status;

	if (fstat(fd, &status))
		return;
	perf_map_drop_if_rewritten(map, fd);
	for (size_t total = 0; total < UPDATE_LIMIT; total += READ_SIZE) {
		ssize_t size = pread(fd, text, READ_SIZE, (off_t)map->offset);

		if (size <= 0)
			break;
		if (!map->offset &&
		    text_encoding_is_marked((struct span){ (uint8_t *)text, (size_t)size })) {
			parse_saved_map(map, fd);
			break;
		}
		size_t used = parse_lines(map, text, (size_t)size);

		map->offset += used;
		if ((size_t)size < READ_SIZE) {
			if (is_final || map->size_seen == (uint64_t)status.st_size)
				parse_line(map, text + used, (size_t)size - used);
			break;
		}
		if (!used) { /* no line is this long, and a hole may be terabytes */
			off_t data = lseek(fd, (off_t)(map->offset + READ_SIZE), SEEK_DATA);

			map->offset = MAX(map->offset + READ_SIZE,
					  (uint64_t)(data < 0 ? status.st_size : data));
			map->last_line.size = 0;
		}
	}
	map->size_seen = (uint64_t)status.st_size;
}
