/*
 * An LD_PRELOAD helper that traces dlopen(), dlmopen() and dlclose().
 *
 * The dynamic loader takes its search path and $ORIGIN from the calling object, which would now be
 * this helper. So a name is first resolved as it would be for the true caller.
 */
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <sonde/trace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "preload/next.h"
#include "trace/binary.h"
#include "trace/system.h"

SONDE_EVENT(lttng_ust_dl, dlopen, SONDE_DEBUG_LINE, SONDE_HEX(uint64_t, baddr),
	    SONDE_INTEGER(uint64_t, memsz), SONDE_HEX(int, flags), SONDE_STRING(path),
	    SONDE_INTEGER(uint8_t, has_build_id), SONDE_INTEGER(uint8_t, has_debug_link));
SONDE_EVENT(lttng_ust_dl, dlmopen, SONDE_DEBUG_LINE, SONDE_HEX(uint64_t, baddr),
	    SONDE_INTEGER(uint64_t, memsz), SONDE_INTEGER(Lmid_t, nsid), SONDE_HEX(int, flags),
	    SONDE_STRING(path), SONDE_INTEGER(uint8_t, has_build_id),
	    SONDE_INTEGER(uint8_t, has_debug_link));
SONDE_EVENT(lttng_ust_dl, build_id, SONDE_DEBUG_LINE, SONDE_HEX(uint64_t, baddr),
	    SONDE_BYTES(build_id));
SONDE_EVENT(lttng_ust_dl, fingerprint, SONDE_DEBUG_LINE, FINGERPRINT_FIELDS);
SONDE_EVENT(lttng_ust_dl, dlclose, SONDE_DEBUG_LINE, SONDE_HEX(uint64_t, baddr));

/*
 * The search path ends with the system's folders. They are skipped, as ld.so.cache precedes them.
 */
#define SYSTEM_FOLDER_COUNT_MOST 4

static struct link_map *object_at(const void *address)
{
	struct link_map *object = NULL;
	Dl_info info;

	return dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) ? object : NULL;
}

static bool is_system_folder(const char *folder, unsigned from_end)
{
	return from_end <= SYSTEM_FOLDER_COUNT_MOST &&
	       (!strncmp(folder, "/lib", strlen("/lib")) ||
		!strncmp(folder, "/usr/lib", strlen("/usr/lib")));
}

static bool search_path_of(struct link_map *object, const char *name, char *path)
{
	Dl_serinfo size;
	bool is_found = false;

	if (dlinfo(object, RTLD_DI_SERINFOSIZE, &size))
		return false;
	Dl_serinfo *folders = __builtin_alloca(size.dls_size + sizeof(size));

	*folders = size;
	if (dlinfo(object, RTLD_DI_SERINFO, folders))
		return false;
	for (unsigned i = 0; i < folders->dls_cnt && !is_found; i++) {
		const char *folder = (&folders->dls_serpath[0] + i)->dls_name;

		is_found = !is_system_folder(folder, folders->dls_cnt - i) &&
			   snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX &&
			   !access(path, R_OK);
	}
	return is_found;
}

static bool expand_origin(const struct link_map *object, const char *name, char *path)
{
	const char *rest = strchr(name, '/');
	char file[PATH_MAX];

	if ((strncmp(name, "$ORIGIN/", strlen("$ORIGIN/")) != 0 &&
	     strncmp(name, "${ORIGIN}/", strlen("${ORIGIN}/")) != 0) ||
	    !realpath(*object->l_name ? object->l_name : "/proc/self/exe", file))
		return false;
	*strrchr(file, '/') = '\0';
	return snprintf(path, PATH_MAX, "%s%s", file, rest) < PATH_MAX;
}

static bool is_loaded(const char *name)
{
	void *handle = NEXT(dlopen)(name, RTLD_LAZY | RTLD_NOLOAD);

	if (handle)
		NEXT(dlclose)(handle);
	return handle;
}

/* What to pass to dlopen(): `path`, filled in, if the caller's paths have the file; else `name`. */
static const char *resolve(const char *name, const void *caller, char *path)
{
	struct link_map *object = name && *name ? object_at(caller) : NULL;
	KEEP_ERRNO;

	if (!object)
		return name;
	return (strchr(name, '/') ? expand_origin(object, name, path)
				  : search_path_of(object, name, path) && !is_loaded(name))
		       ? path
		       : name;
}

static void report_opening(void *handle, const Lmid_t *space, int flags, const void *caller)
{
	const struct link_map *object = handle;
	struct binary binary;
	char path[PATH_MAX];
	KEEP_ERRNO;

	if (!object || !*object->l_name)
		return;
	if ((space ? SONDE_ENABLED(lttng_ust_dl, dlmopen) : SONDE_ENABLED(lttng_ust_dl, dlopen)) &&
	    realpath(object->l_name, path) && binary_read(path, &binary)) {
		if (space)
			SONDE_TRACE_FOR(caller, lttng_ust_dl, dlmopen, object->l_addr,
					binary.memory_size, *space, flags, path,
					binary.build_id_size > 0, 0);
		else
			SONDE_TRACE_FOR(caller, lttng_ust_dl, dlopen, object->l_addr,
					binary.memory_size, flags, path, binary.build_id_size > 0,
					0);
		if (binary.build_id_size)
			SONDE_TRACE_FOR(caller, lttng_ust_dl, build_id, object->l_addr,
					binary.build_id, binary.build_id_size);
		if (binary.fingerprint.size)
			SONDE_TRACE_FOR(caller, lttng_ust_dl, fingerprint, object->l_addr,
					binary.fingerprint.size, binary.fingerprint.modified,
					binary.fingerprint.checksum);
	}
	sonde_trace_note_libraries();
}

SONDE_EXPORTED void *dlopen(const char *file, int mode)
{
	char path[PATH_MAX];
	void *handle = NEXT(dlopen)(resolve(file, CALLER, path), mode);

	report_opening(handle, NULL, mode, CALLER);
	return handle;
}

SONDE_EXPORTED void *dlmopen(Lmid_t nsid, const char *file, int mode)
{
	char path[PATH_MAX];
	void *handle = NEXT(dlmopen)(nsid, resolve(file, CALLER, path), mode);

	report_opening(handle, &nsid, mode, CALLER);
	return handle;
}

SONDE_EXPORTED int dlclose(void *handle)
{
	SONDE_TRACE_FOR(CALLER, lttng_ust_dl, dlclose, ((struct link_map *)handle)->l_addr);
	int result = NEXT(dlclose)(handle);

	sonde_trace_note_libraries();
	return result;
}
