#include "symbols/files/file_version.h"

#include "base/clock.h"
#include "base/hash.h"
#include "symbols/elf/elf_file_set.h"
#include "symbols/elf/name_checksums.h"

/* Of the timestamps of file systems that keep whole seconds. FAT keeps every second one. */
#define COARSEST_STEP (2 * SECOND)
/* A file's times come from the last timer tick, and a tick can be late. */
#define TICKS_OF_SLACK 2

struct file_stamp file_stamp_from(const struct stat *status)
{
	return (struct file_stamp){ status->st_dev, status->st_ino, (uint64_t)status->st_size,
				    nanoseconds_of(status->st_mtim),
				    nanoseconds_of(status->st_ctim) };
}

struct file_stamp file_stamp_of(int fd)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	return file_stamp_from(&status);
}

bool file_stamps_are_equal(struct file_stamp a, struct file_stamp b)
{
	return !memcmp(&a, &b, sizeof(a));
}

/* How long after its change time a file may really have changed. */
static uint64_t slack_of(struct file_stamp stamp)
{
	struct timespec tick;

	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	return stamp.changed % SECOND ? TICKS_OF_SLACK * nanoseconds_of(tick) : COARSEST_STEP;
}

static void identify(struct file_version *version, const struct elf_file *file)
{
	if (!*file->build_id) {
		version->code_checksum = elf_file_code_checksum(file);
		version->checksums = name_checksums_of(file);
	}
	version->build_id = hash_bytes(file->build_id, strlen(file->build_id));
	version->identity = hash_mix(hash_mix(elf_file_fingerprint(file), version->code_checksum),
				     hash_bytes(&version->checksums, sizeof(version->checksums)));
}

struct file_version file_version_of_copy(int fd, struct file_stamp stamp)
{
	uint64_t now = clock_read(CLOCK_REALTIME);
	uint64_t age = MAX(now, stamp.changed) - MIN(now, stamp.changed);
	struct file_version version = { stamp, now, .is_racy = age <= slack_of(stamp) };
	struct elf_file *file = elf_file_create(fd);

	if (file)
		identify(&version, file);
	elf_file_destroy(file);
	return version;
}

struct file_version file_version_of(int fd)
{
	struct file_version version = file_version_of_copy(fd, file_stamp_of(fd));
	struct file_stamp after = file_stamp_of(fd);

	/* New content under the earlier stamp would pass for what earlier samples ran. */
	if (!file_stamps_are_equal(version.stamp, after)) {
		version.stamp = after;
		version.seen_at = clock_read(CLOCK_REALTIME);
		version.is_racy = true;
	}
	return version;
}

bool file_version_matches(const struct file_version *version, struct file_stamp stamp)
{
	return !version->is_racy && file_stamps_are_equal(version->stamp, stamp);
}

bool file_version_holds(struct file_version *version, int fd)
{
	struct file_stamp stamp = file_stamp_of(fd);

	if (file_version_matches(version, stamp))
		return true;
	/* Memory for generated code changes all the time, and holds while it is no ELF file. */
	if (version->identity && stamp.size != version->stamp.size)
		return false;
	struct file_version now = file_version_of(fd);

	if (now.identity != version->identity)
		return false;
	*version = now;
	return true;
}

uint64_t file_version_sure_since(const struct file_version *version)
{
	uint64_t date = MIN(version->stamp.changed + slack_of(version->stamp), version->seen_at);
	uint64_t epoch = date_of(0);

	return date - MIN(date, epoch);
}
