#include "capture/target/child.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNALLED 128
#define WAIT_STEP_MICROSECONDS 2000

static void arrange_streams(enum child_streams streams)
{
	if (streams == STREAMS_STDOUT_TO_STDERR)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	for (int fd = STDIN_FILENO; streams == STREAMS_OFF_TERMINAL && fd <= STDERR_FILENO; fd++) {
		if (isatty(fd))
			dup2(open("/dev/null", O_RDWR | O_CLOEXEC), fd);
	}
}

static _Noreturn void run_when_released(int channel, char **command)
{
	char signal_byte;

	if (read(channel, &signal_byte, 1) == 1) {
		execvp(command[0], command);
		int failure = errno;

		(void)!write(channel, &failure, sizeof(failure));
	}
	_exit(STATUS_CANNOT_RUN);
}

struct error *child_init(struct child *child, char **command, const sigset_t *signal_mask,
			 enum child_streams streams)
{
	int channel[2];

	*child = (struct child){ .channel = -1, .program = command[0] };
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel))
		return error_system(errno, "cannot start %s", command[0]);
	/* If SIGCHLD came ignored, the kernel would drop the status. The command gets it as it
	 * came. */
	sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
	pid_t pid = fork();

	if (!pid) {
		close(channel[0]);
		arrange_streams(streams);
		/* Sonde may be killed while it has the command stopped. */
		prctl(PR_SET_PDEATHSIG, SIGCONT);
		signal(SIGCHLD, inherited);
		sigprocmask(SIG_SETMASK, signal_mask, NULL);
		run_when_released(channel[1], command);
	}
	file_close(&channel[1]);
	child->channel = channel[0];
	if (pid < 0)
		return error_system(errno, "cannot start %s", command[0]);
	child->pid = pid;
	return NULL;
}

void child_deinit(struct child *child)
{
	bool was_held = child->pid && child_is_held(child);

	file_close(&child->channel);
	if (was_held && child->is_loaded)
		kill(child->pid, SIGKILL);
	if (was_held)
		waitpid(child->pid, NULL, 0);
	child->pid = 0;
}

/* A successful exec closes the channel. */
static struct error *await_exec(struct child *child, int channel)
{
	int failure = 0;

	if (read(channel, &failure, sizeof(failure)) <= 0)
		return NULL;
	waitpid(child->pid, NULL, 0);
	child->pid = 0;
	child->status = failure == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
	return error_advise(
		error_system(failure, "cannot run %s", child->program), "%s",
		failure == ENOENT ? "check the name, and write ./NAME for a program in this folder"
				  : "check that it is a program and that you may execute it");
}

/* Passes on any signal that comes first. Returns false if the child has exited instead. */
static bool await_stop(const struct child *child, int wanted, enum __ptrace_request resumption)
{
	siginfo_t state = { 0 };
	int status = 0;

	while (!waitid(P_PID, (id_t)child->pid, &state, WEXITED | WSTOPPED | WNOWAIT) &&
	       state.si_code == CLD_TRAPPED) {
		waitpid(child->pid, &status, 0);
		if (status >> 8 == wanted)
			return true;
		ptrace(resumption, child->pid, NULL, (long)(status >> 16 ? 0 : WSTOPSIG(status)));
	}
	return false;
}

struct error *child_load(struct child *child)
{
	const int system_call_stop = SIGTRAP | 0x80;

	if (geteuid() ||
	    ptrace(PTRACE_SEIZE, child->pid, NULL,
		   (long)(PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL)))
		return NULL;
	AUTO_CLOSE int channel = file_take(&child->channel);

	send(channel, "", 1, MSG_NOSIGNAL);
	/* The second stop lies after execve has returned, so no probe sees half of that call. */
	child->is_loaded = await_stop(child, SIGTRAP | PTRACE_EVENT_EXEC << 8, PTRACE_CONT) &&
			   !ptrace(PTRACE_SYSCALL, child->pid, NULL, NULL) &&
			   await_stop(child, system_call_stop, PTRACE_SYSCALL);
	return await_exec(child, channel);
}

struct error *child_release(struct child *child)
{
	AUTO_CLOSE int channel = file_take(&child->channel);

	if (child->is_loaded)
		ptrace(PTRACE_DETACH, child->pid, NULL, NULL);
	child->is_loaded = false;
	return channel >= 0 && send(channel, "", 1, MSG_NOSIGNAL) == 1 ? await_exec(child, channel)
								       : NULL;
}

bool child_wait(struct child *child, uint64_t timeout)
{
	uint64_t deadline = clock_now() + timeout;
	int status = 0;

	while (child->pid) {
		if (waitpid(child->pid, &status, WNOHANG)) {
			child->status = WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status)
							    : WEXITSTATUS(status);
			child->pid = 0;
		} else if (clock_now() >= deadline) {
			return false;
		} else {
			usleep(WAIT_STEP_MICROSECONDS);
		}
	}
	return true;
}

char *child_find_program(const char *name)
{
	AUTO_FREE char *folders = string_copy(getenv("PATH") ? getenv("PATH") : "");

	if (strchr(name, '/'))
		return access(name, X_OK) ? NULL : string_copy(name);
	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *path = string_format("%s/%s", *folder ? folder : ".", name);

		if (!access(path, X_OK))
			return TAKE(path);
	}
	return NULL;
}
