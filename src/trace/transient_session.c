#include "trace/transient_session.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "trace/trace_folder.h"

/* A command that is itself recorded keeps the outer tag, and so joins both sessions. */
static uint64_t choose_tag(void)
{
	const char *inherited = getenv(TAG_VARIABLE);
	uint64_t tag = inherited ? strtoull(inherited, NULL, 16) : 0;
	AUTO_FREE char *text = string_format("%" PRIx64, tag ? tag : clock_now());

	setenv(TAG_VARIABLE, text, 1);
	return strtoull(text, NULL, 16);
}

char *transient_session_prepare(struct session_config *config, const char *prefix,
				bool is_for_command)
{
	snprintf(config->name, sizeof(config->name), "%s%d-%" PRIx64, prefix, getpid(),
		 clock_now());
	config->tag = is_for_command ? choose_tag() : 0;
	config->recorder = getpid();
	return string_copy(config->name);
}

struct error *transient_session_start(struct session_config *config)
{
	LOCAL_SESSIONS(sessions);
	struct session *session = NULL;
	struct error *error = sessions_init(&sessions);

	error = error ? error : trace_folder_prepare(config->output);
	if (error) {
		free(config);
		return error;
	}
	/* The session is added stopped, so a rule that is refused leaves no empty trace behind. */
	TRY(sessions_add(&sessions, config, &session));
	config->is_active = config->was_started = true;
	error = sessions_commit(&sessions, session);
	if (error)
		error_discard(sessions_remove(&sessions, session, NULL));
	return error;
}

struct error *transient_session_end(const char *name, struct drainer_reply *counts)
{
	LOCAL_SESSIONS(sessions);
	struct session *session = NULL;

	TRY(sessions_init(&sessions));
	TRY(sessions_find(&sessions, name, &session));
	return sessions_remove(&sessions, session, counts);
}
