/*
 * A process's timens_offsets file describes its time_for_children namespace. That is not its own
 * after unshare(CLONE_NEWTIME), nor on older kernels after the exec that follows. Its own offset
 * must then come from another process, whose children go into that namespace.
 */
#include "base/time_namespace.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

/* PROC_TIME_INIT_INO */
#define FIRST_TIME_NAMESPACE 0xEFFFFFFAU

/* A kernel without time namespaces has only the first. */
static ino_t namespace_of(const char *folder, const char *kind)
{
	AUTO_FREE char *path = string_format("%s/ns/%s", folder, kind);
	struct stat status;

	return stat(path, &status) ? FIRST_TIME_NAMESPACE : status.st_ino;
}

/* The first line reads "monotonic SECONDS NANOSECONDS". */
int64_t time_namespace_offset_of_children(const char *folder)
{
	AUTO_FREE char *path = string_format("%s/timens_offsets", folder);
	LOCAL_BUFFER(text);

	if (!file_read_trusted(AT_FDCWD, path, &text))
		return 0;
	char *rest = strchrnul(buffer_text(&text), ' ');
	int64_t seconds = strtoll(rest, &rest, 10);

	return seconds * (int64_t)SECOND + strtoll(rest, NULL, 10);
}

int64_t time_namespace_offset(const char *folder)
{
	ino_t own = namespace_of(folder, "time");
	CLEANUP(globfree) glob_t others = { 0 };

	if (own == FIRST_TIME_NAMESPACE)
		return 0;
	if (namespace_of(folder, "time_for_children") == own)
		return time_namespace_offset_of_children(folder);
	glob("/proc/[1-9]*", GLOB_NOSORT, NULL, &others);
	for (size_t i = 0; i < others.gl_pathc; i++) {
		if (namespace_of(others.gl_pathv[i], "time_for_children") == own)
			return time_namespace_offset_of_children(others.gl_pathv[i]);
	}
	return 0;
}
