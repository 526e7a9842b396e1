#include "symbols/debug_files.h"

#include <lzma.h>
#include <zlib.h>

#include "base/file.h"
#include "base/text.h"
#include "symbols/debuginfod.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define MINI_SIZE_LIMIT (256 * MIB)
/* A sparse file of terabytes costs its maker nothing. */
#define CHECKSUM_SIZE_LIMIT ((size_t)2048 * MIB)
#define UNPACK_STEP (256 * KIB)

struct elf_file *debug_files_open(struct debug_search search, const char *path,
				  bool (*accept)(const struct elf_file *file, const void *wanted),
				  const void *wanted)
{
	for (int root = search.root;; root = OWN_ROOT) {
		AUTO_CLOSE int fd = file_open_regular(root, path, FOLLOW_LINKS);
		struct elf_file *file = elf_file_create(fd);

		if (file && accept(file, wanted))
			return file;
		elf_file_destroy(file);
		if (root == OWN_ROOT)
			return NULL;
	}
}

bool debug_files_has_build_id(const struct elf_file *file, const void *wanted)
{
	return !strcmp(file->build_id, wanted);
}

static bool has_checksum(const struct elf_file *file, const void *wanted)
{
	return file->image.size <= CHECKSUM_SIZE_LIMIT &&
	       crc32_z(0, file->image.data, file->image.size) == *(const uint32_t *)wanted;
}

bool is_build_id(const char *text)
{
	return strlen(text) > 2 && !text[strspn(text, "0123456789abcdef")];
}

static struct elf_file *find_by_build_id(struct debug_search search, const char *build_id)
{
	if (!is_build_id(build_id))
		return NULL;
	AUTO_FREE char *path =
		string_format(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", build_id, build_id + 2);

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

struct elf_file *debug_files_find_shared(struct debug_search search, const struct elf_file *debug)
{
	struct cursor link =
		cursor_at(elf_section_bytes(elf_file_section(debug, ".gnu_debugaltlink")), 0);
	const char *path = cursor_string(&link);
	LOCAL_BUFFER(hex);

	if (link.failed)
		return NULL;
	text_append_hex(&hex, (struct span){ link.next, link.left });
	const char *build_id = buffer_text(&hex);
	/* A relative link climbs from somewhere in the debug folder to its .dwz. */
	const char *in_folder = strstr(path, "/.dwz/");
	AUTO_FREE char *absolute =
		in_folder ? string_format(DEBUG_FOLDER "%s", in_folder) : string_copy(path);
	struct elf_file *file = find_by_build_id(search, build_id);

	if (!file)
		file = debug_files_open(search, absolute, debug_files_has_build_id, build_id);
	return file ? file : download(search, build_id, path);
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
