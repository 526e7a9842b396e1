#include "trace/drainer/drainer.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "linux/rlimits.h"
#include "trace/drainer/active_session.h"
#include "trace/drainer/reclaim.h"
#include "trace/sessions.h"

#define SOCKET_FILE "socket"
#define BACKLOG 16
#define SHORTEST_SLEEP (MILLISECOND / 4)
#define LONGEST_SLEEP (20 * MILLISECOND)
#define STOPPED_SLEEP RECLAIM_INTERVAL
/* With fewer bytes than this in a round, sleeping longer costs no room and saves packets. */
#define SMALL_BATCH (2 * KIB)

/* The drainer's fixed descriptors, once it has closed all others. */
enum {
	RUNDIR_FD = 3,
	SESSION_FD,
	LISTENER_FD,
	FIRST_FREE_FD
};
/* Indices in the drainer's array for poll(). */
enum {
	CLIENTS,
	SIGNALS,
	RECORDER,
	NEW_POOLS,
	NOTICES
};

/* Goes through /proc/self/fd, since the folder's own path may be too long for sun_path. */
static struct sockaddr_un address_in(int session)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SOCKET_FILE,
		 session);
	return address;
}

static int connect_to(int session)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = address_in(session);
	struct ucred peer = { 0 };

	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return -1;
	/* The drainer may have been stopped, and then would never answer. */
	if (!getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) &&
	    peer.pid > 0)
		kill(peer.pid, SIGCONT);
	return file_take(&fd);
}

bool drainer_is_alive(int session)
{
	AUTO_CLOSE int fd = connect_to(session);

	return fd >= 0;
}

struct error *drainer_ask(int session, const struct drainer_request *request,
			  struct drainer_reply *reply)
{
	AUTO_CLOSE int fd = connect_to(session);

	if (send(fd, request, sizeof(*request), MSG_NOSIGNAL) != sizeof(*request) ||
	    recv(fd, reply, sizeof(*reply), 0) != sizeof(*reply))
		return error_advise(error_system(ECONNRESET, "the session's drainer has died"),
				    "run the command again, which starts another");
	if (*reply->warning)
		message("%s", reply->warning);
	return *reply->error ? error_create("%s", reply->error) : NULL;
}

static void copy_message(char *text, size_t size, struct error *error)
{
	if (error)
		snprintf(text, size, "%s", error->message);
	error_destroy(error);
}

static void add_up(const struct active_session *active, struct drainer_reply *reply)
{
	const struct user_source *users = &active->users;

	for (size_t i = 0; i < MOST_CHANNELS; i++) {
		const struct ctf_channel *channel = active->channels[i];

		reply->kept[i] = channel ? channel->kept_count : 0;
		reply->lost[i] = channel ? channel->lost_count : 0;
		reply->unwritten += channel ? channel->unwritten_count : 0;
	}
	for (size_t i = 0; i < users->sink_count; i++) {
		for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
			reply->lost_by_cause[cause] += users->sinks[i].lost[cause];
	}
	reply->untraced = users->untraced;
	reply->clock_steps = active->clock_watch.steps;
}

/* Serves one request. False if the drainer is to end. */
static bool serve(struct active_session *active)
{
	AUTO_CLOSE int client = accept4(LISTENER_FD, NULL, NULL, SOCK_CLOEXEC);
	struct drainer_request request;
	struct drainer_reply reply = { 0 };

	if (recv(client, &request, sizeof(request), 0) != sizeof(request))
		return true;
	struct session_config *config = config_load(SESSION_FD);

	if (config) {
		free(active->config);
		active->config = config;
	}
	struct error *error = active_session_apply(active);

	copy_message(reply.warning, sizeof(reply.warning), active_session_flush(active));
	if (!error && request.task == DRAINER_SNAPSHOT)
		error = active_session_snapshot(active, request.path, request.most_bytes);
	copy_message(reply.error, sizeof(reply.error), error);
	add_up(active, &reply);
	send(client, &reply, sizeof(reply), MSG_NOSIGNAL);
	return request.task != DRAINER_END;
}

static uint64_t next_sleep(const struct active_session *active, uint64_t last_sleep,
			   struct drain_result drained)
{
	if (drained.backlog_since != UINT64_MAX)
		return 0;
	if (drained.size >= SMALL_BATCH)
		return SHORTEST_SLEEP;
	return active->config->is_active ? MIN(2 * last_sleep + SHORTEST_SLEEP, LONGEST_SLEEP)
					 : STOPPED_SLEEP;
}

/* The main loop. Returns whether the Sonde process that owned a transient session has gone. */
static bool drain(struct active_session *active, int signals)
{
	int32_t recorder = active->config->recorder;
	struct pollfd watched[] = { { LISTENER_FD, .events = POLLIN },
				    { signals, .events = POLLIN },
				    { recorder ? (int)syscall(SYS_pidfd_open, recorder, 0) : -1,
				      .events = POLLIN },
				    { active->users.inotify, .events = POLLIN },
				    { untraced_listen(), .events = POLLIN } };
	uint64_t sleep = SHORTEST_SLEEP;

	error_discard(active_session_apply(active));
	active->users.untraced.is_unknown = watched[NOTICES].fd < 0;
	while (!watched[SIGNALS].revents && !watched[RECORDER].revents &&
	       !file_is_removed(SESSION_FD)) {
		ppoll(watched, COUNT_OF(watched), &(struct timespec){ .tv_nsec = (long)sleep },
		      NULL);
		if (watched[NOTICES].revents)
			untraced_collect(watched[NOTICES].fd, active->config,
					 &active->users.untraced);
		if (watched[CLIENTS].revents && !serve(active))
			return false;
		if (watched[NEW_POOLS].revents)
			user_source_scan(&active->users);
		sleep = next_sleep(
			active, watched[CLIENTS].revents || watched[NEW_POOLS].revents ? 0 : sleep,
			active_session_step(active));
	}
	error_discard(active_session_flush(active));
	return watched[RECORDER].revents;
}

static void keep_only(int rundir, int session, int listener)
{
	const int kept[] = { rundir, session, listener };
	int copies[COUNT_OF(kept)];

	for (size_t i = 0; i < COUNT_OF(kept); i++)
		copies[i] = fcntl(kept[i], F_DUPFD, FIRST_FREE_FD);
	int nothing = open("/dev/null", O_RDWR);

	for (int fd = STDIN_FILENO; fd < RUNDIR_FD; fd++)
		dup2(nothing, fd);
	for (size_t i = 0; i < COUNT_OF(kept); i++)
		dup2(copies[i], RUNDIR_FD + (int)i);
	close_range(FIRST_FREE_FD, ~0U, 0);
}

static _Noreturn void be_drainer(int rundir, int session, int listener)
{
	struct active_session active;
	sigset_t ending;
	sigset_t all;

	sigfillset(&all);
	/* Touching a pool that has shrunk raises SIGBUS, which is handled. */
	sigdelset(&all, SIGBUS);
	sigprocmask(SIG_SETMASK, &all, NULL);
	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGINT);
	prctl(PR_SET_NAME, "sonde-drainer");
	/* Listening again makes this the process that clients find with SO_PEERCRED. */
	listen(listener, BACKLOG);
	keep_only(rundir, session, listener);
	rlimits_allow_many_files();
	struct session_config *config = config_load(SESSION_FD);

	if (!config || chdir("/"))
		_exit(1);
	active_session_init(&active, RUNDIR_FD, SESSION_FD, config);
	bool is_orphan = drain(&active, signalfd(-1, &ending, 0));

	close(LISTENER_FD);
	active_session_deinit(&active);
	if (is_orphan)
		sessions_recover();
	_exit(0);
}

struct error *drainer_start(int rundir, int session)
{
	AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = address_in(session);
	int ready[2];

	unlinkat(session, SOCKET_FILE, 0);
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) ||
	    listen(listener, BACKLOG) || pipe2(ready, O_CLOEXEC))
		return error_advise(error_system(errno, "cannot start the session's drainer"),
				    "check that /proc is mounted");
	AUTO_CLOSE int readiness = ready[0];
	pid_t middle = fork();

	if (!middle) {
		if (setsid() < 0 || fork())
			_exit(0);
		be_drainer(rundir, session, listener);
	}
	file_close(&ready[1]);
	if (middle < 0)
		return error_system(errno, "cannot start the session's drainer");
	waitpid(middle, NULL, 0);
	(void)!read(readiness, &(char){ 0 }, 1);
	return NULL;
}
