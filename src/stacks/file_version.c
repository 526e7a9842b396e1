#include "stacks/file_version.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "symbols/elf_file.h"

static struct file_version look_at(int fd)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	return (struct file_version){ .size = (uint64_t)status.st_size,
				      .modified = nanoseconds_of(status.st_mtim) };
}

struct file_version file_version_of(int fd)
{
	struct file_version version = look_at(fd);
	struct elf_file *file = elf_file_create(fd);

	if (file)
		version.identity = *file->build_id
					   ? hash_bytes(file->build_id, strlen(file->build_id))
					   : elf_file_code_checksum(file);
	elf_file_destroy(file);
	return version;
}

bool file_version_holds(struct file_version *version, int fd)
{
	struct file_version now = look_at(fd);

	/* Memory for generated code changes all the time, and has nothing to go out of date. */
	if (!version->identity || (now.size == version->size && now.modified == version->modified))
		return true;
	if (now.size != version->size || file_version_of(fd).identity != version->identity)
		return false;
	version->modified = now.modified;
	return true;
}
