#include "symbols/files/debug_files.h"

#include <errno.h>
#include <lzma.h>
#include <zlib.h>

#include "base/file.h"
#include "base/text.h"
#include "symbols/files/debuginfod.h"
#include "symbols/files/remote_file.h"

#define MINI_SIZE_LIMIT (256 * MIB)
/* A sparse file of terabytes costs its maker nothing, and its CRC would take hours. */
#define CHECKSUM_SIZE_LIMIT ((size_t)2048 * MIB)
#define UNPACK_STEP (256 * KIB)

static void refuse(struct debug_search search, const char *path, const char *fault)
{
	if (search.refusal && !search.refusal->size)
		buffer_format(search.refusal, "%s %s", path, fault);
}

/* Why the last open failed; NULL if nothing is there. */
static const char *describe_failed_open(void)
{
	if (errno == EINVAL)
		return "is not a regular file";
	if (errno == EACCES || errno == EPERM)
		return "may not be read by this user";
	if (errno == ETIMEDOUT || errno == EINPROGRESS)
		return "is on a file system that did not answer in time";
	return errno == ENOENT || errno == ENOTDIR ? NULL : "cannot be opened";
}

static bool has_checksum(const struct elf_file *file, const void *wanted)
{
	return file->image.size <= CHECKSUM_SIZE_LIMIT &&
	       crc32_z(0, file->image.data, file->image.size) == *(const uint32_t *)wanted;
}

struct elf_file *debug_files_open(struct debug_search search, const char *path,
				  bool (*accept)(const struct elf_file *file, const void *wanted),
				  const void *wanted)
{
	enum remote_stage needed =
		search.skips_dwarf && accept != has_checksum ? REMOTE_HAS_CODE : REMOTE_HAS_ALL;

	for (int root = search.root;; root = OWN_ROOT) {
		AUTO_CLOSE int fd = remote_file_open(root, search.mount, path, needed);
		const char *fault =
			fd < 0 ? describe_failed_open() : "is of another build or damaged";
		struct elf_file *file = elf_file_create(fd);

		if (file_is_removed(fd))
			elf_file_rename(file, path);
		if (file && accept(file, wanted)) {
			if (search.opened)
				elf_file_set_add(search.opened, file, fd, path);
			return file;
		}
		elf_file_destroy(file);
		/* What the host has at a container's path was never meant for it. */
		if (fault && root == search.root)
			refuse(search, path, fault);
		if (root == OWN_ROOT)
			return NULL;
	}
}

struct elf_file *debug_files_open_near(struct debug_search search, const struct elf_file *file,
				       const char *binary_path, const char *path,
				       bool (*accept)(const struct elf_file *file,
						      const void *wanted),
				       const void *wanted)
{
	const char *const neighbours[] = { file->path, binary_path };
	struct elf_file *found = NULL;

	if (*path == '/')
		return debug_files_open(search, path, accept, wanted);
	for (size_t i = 0; !found && i < COUNT_OF(neighbours); i++) {
		const char *neighbour = neighbours[i];
		AUTO_FREE char *whole = string_format(
			"%.*s%s", (int)(text_base_name(neighbour) - neighbour), neighbour, path);

		if (*whole == '/')
			found = debug_files_open(search, whole, accept, wanted);
	}
	return found;
}

bool debug_files_has_build_id(const struct elf_file *file, const void *wanted)
{
	return !strcmp(file->build_id, wanted);
}

bool is_build_id(const char *text)
{
	return strlen(text) > 2 && !text[strspn(text, "0123456789abcdef")];
}

static char *build_id_path(const char *build_id)
{
	return string_format(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
}

static struct elf_file *find_by_build_id(struct debug_search search, const char *build_id)
{
	if (!is_build_id(build_id))
		return NULL;
	AUTO_FREE char *path = build_id_path(build_id);

	return debug_files_open(search, path, debug_files_has_build_id, build_id);
}

static struct elf_file *download(struct debug_search search, const char *build_id, const char *path)
{
	if (!search.may_download || !is_build_id(build_id))
		return NULL;
	AUTO_CLOSE int fd = debuginfod_fetch(build_id, path);
	struct elf_file *file = elf_file_create(fd);

	if (file && debug_files_has_build_id(file, build_id))
		return file;
	elf_file_destroy(file);
	return NULL;
}

static struct elf_file *find_by_link(struct debug_search search, const char *path,
				     const struct elf_file *binary)
{
	static const struct {
		const char *before;
		const char *after;
	} places[] = { { "", "" }, { "", ".debug/" }, { DEBUG_FOLDER, "" } };
	struct span link = elf_section_bytes(elf_file_section(binary, ".gnu_debuglink"));
	struct cursor cursor = cursor_at(link, 0);
	const char *name = text_base_name(cursor_string(&cursor));
	struct cursor tail = cursor_at(link, link.size - sizeof(uint32_t));
	uint32_t checksum = cursor_u32(&tail);
	struct elf_file *file = NULL;

	for (size_t i = 0; *name && !file && i < COUNT_OF(places); i++) {
		AUTO_FREE char *candidate = string_format("%s%.*s%s%s", places[i].before,
							  (int)(text_base_name(path) - path), path,
							  places[i].after, name);

		/* The link often has the binary's own name. */
		if (!strcmp(candidate, path))
			continue;
		file = *binary->build_id
			       ? debug_files_open(search, candidate, debug_files_has_build_id,
						  binary->build_id)
			       : debug_files_open(search, candidate, has_checksum, &checksum);
	}
	return file;
}

struct elf_file *debug_files_find(struct debug_search search, const char *path,
				  const char *build_id, const struct elf_file *binary)
{
	struct elf_file *file = find_by_build_id(search, build_id);

	if (!file && binary)
		file = find_by_link(search, path, binary);
	return file ? file : download(search, build_id, path);
}

/* One end of the link between a debug file and its supplementary file. */
struct supplementary_link {
	const char *path;
	struct span id;
	bool is_supplementary_end;
};

/* DWARF 5, 7.3.6. Both files have this section, with the same checksum. */
static struct supplementary_link read_debug_sup(const struct elf_file *file)
{
	struct cursor cursor =
		cursor_at(elf_section_bytes(elf_file_debug_section(file, ".debug_sup")), 0);
	struct supplementary_link link;

	cursor_u16(&cursor); /* the version */
	link.is_supplementary_end = cursor_u8(&cursor);
	link.path = cursor_string(&cursor);
	struct cursor checksum = cursor_slice(&cursor, cursor_uleb(&cursor));

	link.id = (struct span){ checksum.next, checksum.left };
	return link;
}

static struct supplementary_link read_supplementary_link(const struct elf_file *debug)
{
	const struct elf_section *section = elf_file_section(debug, ".gnu_debugaltlink");
	struct cursor cursor = cursor_at(elf_section_bytes(section), 0);
	struct supplementary_link link = { .path = cursor_string(&cursor) };

	if (!section)
		return read_debug_sup(debug);
	link.id = (struct span){ cursor.next, cursor.left };
	return link;
}

/* `wanted` is its build id, or else the checksum in its .debug_sup, in hex. */
static bool is_supplementary_file(const struct elf_file *file, const void *wanted)
{
	struct supplementary_link link = read_debug_sup(file);
	LOCAL_BUFFER(checksum);

	text_append_hex(&checksum, link.id);
	return debug_files_has_build_id(file, wanted) ||
	       (link.is_supplementary_end && !strcmp(buffer_text(&checksum), wanted));
}

bool debug_files_needs_supplementary(const struct elf_file *debug)
{
	return elf_file_section(debug, ".gnu_debugaltlink") ||
	       elf_file_debug_section(debug, ".debug_sup");
}

struct elf_file *debug_files_find_supplementary(struct debug_search search, const char *binary_path,
						const struct elf_file *debug)
{
	struct supplementary_link link = read_supplementary_link(debug);
	LOCAL_BUFFER(hex);

	text_append_hex(&hex, link.id);
	const char *id = buffer_text(&hex);

	if (!link.path || !is_build_id(id)) {
		refuse(search, "its link to a dwz file", "is damaged");
		return NULL;
	}
	/* A package's relative link climbs from somewhere in the debug folder to its .dwz. */
	const char *in_folder = strstr(link.path, "/.dwz/");
	AUTO_FREE char *installed = in_folder ? string_format(DEBUG_FOLDER "%s", in_folder) : NULL;
	AUTO_FREE char *by_id = build_id_path(id);
	const char *const paths[] = { by_id, link.path, installed, text_base_name(link.path) };
	struct elf_file *file = NULL;

	for (size_t i = 0; !file && i < COUNT_OF(paths); i++) {
		if (paths[i] && *paths[i])
			file = debug_files_open_near(search, debug, binary_path, paths[i],
						     is_supplementary_file, id);
	}
	file = file ? file : download(search, id, link.path);
	if (!file)
		refuse(search, link.path, "(a dwz file) is missing");
	return file;
}

struct elf_file *debug_files_unpack_mini(const struct elf_file *binary)
{
	struct span packed = elf_section_bytes(elf_file_section(binary, ".gnu_debugdata"));
	CLEANUP(lzma_end) lzma_stream stream = { .next_in = packed.data, .avail_in = packed.size };
	LOCAL_BUFFER(image);

	if (!packed.size)
		return NULL;
	lzma_ret status = lzma_stream_decoder(&stream, MINI_SIZE_LIMIT, 0);

	while (status == LZMA_OK && image.size < MINI_SIZE_LIMIT) {
		stream.next_out = (uint8_t *)buffer_room(&image, UNPACK_STEP);
		stream.avail_out = UNPACK_STEP;
		status = lzma_code(&stream, LZMA_FINISH);
		image.size = stream.total_out;
	}
	return status == LZMA_STREAM_END ? elf_file_create_in_memory(TAKE(image.data), image.size)
					 : NULL;
}
