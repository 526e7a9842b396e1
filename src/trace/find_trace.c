#include "trace/find_trace.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "trace/rundir.h"
#include "trace/sessions.h"

/* NULL if there is no such session. What it has recorded so far is written first. */
static const char *folder_of_session(const char *name, struct arena *arena)
{
	struct session *session = NULL;
	LOCAL_SESSIONS(sessions);

	if (error_discard(sessions_init(&sessions)) ||
	    error_discard(sessions_find(&sessions, name, &session)))
		return NULL;
	error_discard(sessions_commit(&sessions, session));
	return arena_copy_text(arena, session->config->output, strlen(session->config->output));
}

static const char *newest_folder(struct arena *arena)
{
	AUTO_FREE char *traces = config_traces_folder();
	AUTO_CLOSE int folder = open(traces, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(free_pointer_at) text_vector names = { 0 };
	const char *newest = "";
	uint64_t latest = 0;
	struct stat status;

	rundir_list(folder, arena, &names);
	vector_each(name, &names) {
		if (!fstatat(folder, *name, &status, 0) && S_ISDIR(status.st_mode) &&
		    nanoseconds_of(status.st_mtim) >= latest) {
			latest = nanoseconds_of(status.st_mtim);
			newest = *name;
		}
	}
	AUTO_FREE char *path = string_format("%s/%s", traces, newest);

	return *newest ? arena_copy_text(arena, path, strlen(path)) : NULL;
}

const char *find_trace_folder(const char *word, struct arena *arena)
{
	struct stat status;

	if (word && (!stat(word, &status) || strchr(word, '/') || !strcmp(word, "-")))
		return NULL;
	const char *folder = folder_of_session(word, arena);

	return folder || word ? folder : newest_folder(arena);
}
