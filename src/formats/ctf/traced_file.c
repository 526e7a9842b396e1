/*
 * A binary is known by its build id, or else by the fingerprint that Sonde's library adds. LTTng's
 * traces and those of Sonde 1.0 have no fingerprint. There, the file must have the traced size in
 * memory, and must not have changed since the trace saw it loaded. That goes by its change time,
 * which no tool can set back.
 */
#include "formats/ctf/traced_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "symbols/files/module_files.h"
#include "symbols/files/remote_file.h"

static uint64_t memory_size_of(const struct elf_file *file)
{
	uint64_t start = UINT64_MAX;
	uint64_t end = 0;

	vector_each(segment, &file->segments) {
		if (segment->p_type != PT_LOAD)
			continue;
		start = MIN(start, segment->p_vaddr);
		end = MAX(end, segment->p_vaddr + segment->p_memsz);
	}
	return end - start;
}

static bool is_unchanged_since(int fd, int64_t time)
{
	struct stat status;

	return !fstat(fd, &status) && (int64_t)nanoseconds_of(status.st_ctim) <= time;
}

static struct elf_file *open_by_time(const struct traced_file *traced)
{
	AUTO_CLOSE int fd = remote_file_open_original(OWN_ROOT, traced->path);
	struct elf_file *file = elf_file_create(fd);

	if (file && is_unchanged_since(fd, traced->loaded_by) &&
	    memory_size_of(file) == traced->memory_size)
		return file;
	elf_file_destroy(file);
	return NULL;
}

static struct elf_file *open_by_fingerprint(const struct traced_file *traced, int root)
{
	const struct {
		int root;
		const char *path;
	} places[] = { { root, traced->path },
		       { root, root == OWN_ROOT ? traced->path : text_base_name(traced->path) },
		       { OWN_ROOT, traced->path } };

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		AUTO_CLOSE int fd = remote_file_open_original(places[i].root, places[i].path);

		if (fingerprint_matches(fingerprint_take(fd), traced->fingerprint))
			return elf_file_create(fd);
	}
	return NULL;
}

struct elf_file *traced_file_open(const struct traced_file *traced, int root)
{
	if (!*traced->build_id)
		return traced->fingerprint.size ? open_by_fingerprint(traced, root)
						: open_by_time(traced);
	AUTO_CLOSE int fd = module_file_find(root, traced->path, traced->build_id);

	return elf_file_create(fd);
}

bool traced_file_is_same(const struct traced_file *one, const struct traced_file *other)
{
	if (strcmp(one->path, other->path) != 0 || strcmp(one->build_id, other->build_id) != 0 ||
	    !fingerprint_matches(one->fingerprint, other->fingerprint))
		return false;
	if (*one->build_id || one->fingerprint.size)
		return true;
	AUTO_CLOSE int fd = remote_file_open_original(OWN_ROOT, one->path);

	return one->memory_size == other->memory_size &&
	       is_unchanged_since(fd, one->loaded_by) == is_unchanged_since(fd, other->loaded_by);
}

void traced_file_report(const struct traced_file *traced)
{
	const char *fix = "put the traced build back there";

	if (!*traced->build_id)
		fix = traced->fingerprint.size
			      ? "put the traced build back there with its time, as `cp -p` does"
			      : "the trace has no build id to know it by, so link it with "
				"-Wl,--build-id and trace again";
	message("%s is missing or has been rebuilt, so its addresses are offsets; %s", traced->path,
		fix);
}
