#include "trace/sessions.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/message.h"
#include "base/text.h"
#include "linux/procfs.h"
#include "trace/rule_table.h"
#include "trace/rundir.h"
#include "trace/stale_files.h"
#include "trace/trace_folder.h"

#define SESSION_FOLDER "sessions"
#define CURRENT_FILE "current"

static void session_destroy(struct session *session)
{
	file_close(&session->folder);
	free(session->config);
	free(session);
}

void sessions_deinit(struct sessions *sessions)
{
	vector_each(session, &sessions->all)
		session_destroy(*session);
	vector_deinit(&sessions->all);
	file_close(&sessions->folder);
	file_close(&sessions->rundir);
}

static struct error *publish(const struct sessions *sessions)
{
	AUTO_FREE struct rule_table *table = NEW(struct rule_table);

	vector_each(session, &sessions->all)
		TRY(rule_table_add(table, (*session)->config));
	return rule_table_publish(sessions->rundir, table);
}

static void remove_folder(int above, const char *name)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	CLEANUP(free_pointer_at) text_vector names = { 0 };
	AUTO_CLOSE int folder = rundir_open_folder(above, name);

	rundir_list(folder, &arena, &names);
	vector_each(file, &names)
		unlinkat(folder, *file, 0);
	unlinkat(above, name, folder < 0 ? 0 : AT_REMOVEDIR);
}

static void remove_stale_files(const struct sessions *sessions)
{
	LOCAL_VECTOR(uint64_t, channels);

	vector_each(session, &sessions->all) {
		each_channel(channel, (*session)->config)
			vector_push(&channels, channel->id);
	}
	stale_files_remove(channels.items, channels.count);
}

static void load(struct sessions *sessions, const char *name)
{
	struct session *session = NEW(struct session);

	session->folder = rundir_open_folder(sessions->folder, name);
	session->config = config_load(session->folder);
	if (session->config) {
		vector_push(&sessions->all, session);
		return;
	}
	session_destroy(session);
	remove_folder(sessions->folder, name);
}

static struct error *replace_drainer(const struct sessions *sessions, const struct session *session)
{
	const struct session_config *config = session->config;

	if (config->was_started && (!config->recorder || config->recorder == getpid()))
		message("the drainer of %s had died, and another goes on from where it was; %s "
			"meanwhile are missing, and so is word of any program that could not be "
			"traced",
			config->name,
			config->takes_snapshots ? "the history and any kernel events"
						: "any kernel events");
	return drainer_start(sessions->rundir, session->folder);
}

static struct error *recover(struct sessions *sessions, struct session *session)
{
	const struct session_config *config = session->config;
	bool is_orphan = config->recorder && !procfs_process_is_running(config->recorder);

	if (!drainer_is_alive(session->folder))
		TRY(replace_drainer(sessions, session));
	if (!is_orphan)
		return NULL;
	AUTO_FREE char *leftover = text_starts_with(config->name, EMBEDDED_SESSION_PREFIX)
					   ? string_copy(config->output)
					   : NULL;

	error_discard(sessions_remove(sessions, session, NULL));
	if (leftover)
		folder_remove(leftover);
	return NULL;
}

struct error *sessions_init(struct sessions *sessions)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	CLEANUP(free_pointer_at) text_vector names = { 0 };
	sigset_t too_large;

	*sessions = (struct sessions){ .rundir = -1, .folder = -1 };
	/* Under RLIMIT_FSIZE a write then fails with an error that says so, and does not kill. */
	sigemptyset(&too_large);
	sigaddset(&too_large, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &too_large, NULL);
	TRY(rundir_open(&sessions->rundir));
	mkdirat(sessions->rundir, SESSION_FOLDER, 0700);
	sessions->folder = rundir_open_folder(sessions->rundir, SESSION_FOLDER);
	if (sessions->folder < 0 || flock(sessions->folder, LOCK_EX))
		return error_advise(
			error_system(errno, "cannot open the sessions in the runtime folder"),
			"remove that folder");
	rundir_list(sessions->folder, &arena, &names);
	vector_each(name, &names)
		load(sessions, *name);
	for (size_t i = sessions->all.count; i--;)
		TRY(recover(sessions, sessions->all.items[i]));
	remove_stale_files(sessions);
	return publish(sessions);
}

void sessions_recover(void)
{
	LOCAL_SESSIONS(sessions);

	error_discard(sessions_init(&sessions));
}

struct error *sessions_find(const struct sessions *sessions, const char *name,
			    struct session **found)
{
	LOCAL_BUFFER(current);

	file_read_trusted(sessions->rundir, CURRENT_FILE, &current);
	vector_each(session, &sessions->all) {
		*found = *session;
		if (!strcmp((*session)->config->name, name ? name : buffer_text(&current)))
			return NULL;
	}
	*found = NULL;
	return name ? error_create(
			      "this user has no session named %s; `sonde trace list` lists them",
			      name)
		    : error_create("there is no current session; make one with `sonde trace "
				   "create`, or name one");
}

struct error *sessions_make_current(const struct sessions *sessions, const struct session *session)
{
	return rundir_save(sessions->rundir, CURRENT_FILE, session->config->name,
			   strlen(session->config->name));
}

/* Retries with a new drainer, since one that was killed a moment ago still seemed to be alive. */
static struct error *ask(const struct sessions *sessions, const struct session *session,
			 enum drainer_task task, struct drainer_reply *reply)
{
	const struct drainer_request request = { .task = task };
	struct error *error = drainer_ask(session->folder, &request, reply);

	if (!error || error->number != ECONNRESET)
		return error;
	error_destroy(error);
	TRY(replace_drainer(sessions, session));
	return drainer_ask(session->folder, &request, reply);
}

/* Programs are told first, so that after a stop the flush finds all that they wrote. */
static struct error *put_into_effect(struct sessions *sessions, struct session *session)
{
	TRY(config_save(session->config, session->folder));
	TRY(publish(sessions));
	return ask(sessions, session, DRAINER_SYNC, &session->counts);
}

struct error *sessions_commit(struct sessions *sessions, struct session *session)
{
	AUTO_FREE struct session_config *earlier = config_load(session->folder);
	struct error *error = put_into_effect(sessions, session);

	if (error && earlier) {
		*session->config = *earlier;
		error_discard(put_into_effect(sessions, session));
	}
	return error;
}

static struct error *begin(struct sessions *sessions, struct session *session)
{
	if (mkdirat(sessions->folder, session->config->name, 0700))
		return error_system(errno, "cannot make the session in the runtime folder");
	session->folder = rundir_open_folder(sessions->folder, session->config->name);
	TRY(config_save(session->config, session->folder));
	TRY(drainer_start(sessions->rundir, session->folder));
	return put_into_effect(sessions, session);
}

struct error *sessions_add(struct sessions *sessions, struct session_config *config,
			   struct session **result)
{
	vector_each(other, &sessions->all) {
		if (!strcmp((*other)->config->name, config->name)) {
			free(config);
			return error_create("the session %s is there already; destroy it, or "
					    "choose another name",
					    (*other)->config->name);
		}
	}
	struct session *session = *result = NEW(struct session);

	*session = (struct session){ -1, .config = config };
	vector_push(&sessions->all, session);
	struct error *error = begin(sessions, session);

	if (error)
		error_discard(sessions_remove(sessions, session, NULL));
	return error;
}

struct error *sessions_remove(struct sessions *sessions, struct session *session,
			      struct drainer_reply *counts)
{
	size_t kept = 0;

	session->config->is_active = false;
	error_discard(config_save(session->config, session->folder));
	vector_each(other, &sessions->all) {
		if (*other != session)
			sessions->all.items[kept++] = *other;
	}
	sessions->all.count = kept;
	error_discard(publish(sessions));
	struct error *error =
		ask(sessions, session, DRAINER_END, counts ? counts : &session->counts);

	remove_folder(sessions->folder, session->config->name);
	remove_stale_files(sessions);
	session_destroy(session);
	return error;
}
