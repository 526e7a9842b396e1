#include "linux/guard.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

#define GUARD_NAME "probe-guard"

/* The guard leaves Sonde's session, name and command line, so that what kills Sonde spares it. */
static void detach_from_sonde(void)
{
	LOCAL_BUFFER(words);
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, GUARD_NAME);
	if (file_read_trusted(AT_FDCWD, "/proc/self/cmdline", &words) && words.size)
		strncpy(program_invocation_name, GUARD_NAME, words.size - 1);
}

struct error *guard_init(struct guard *guard, int fd, void (*undo)(int fd, const void *context),
			 const void *context)
{
	int ends[2];
	char byte;

	if (pipe2(ends, O_CLOEXEC))
		return error_system(errno, "cannot start the process that cleans up after Sonde");
	AUTO_CLOSE int guards_end = ends[0];
	AUTO_CLOSE int lifeline = ends[1];
	pid_t process = fork();

	if (process < 0)
		return error_system(errno, "cannot start the process that cleans up after Sonde");
	if (process) {
		*guard = (struct guard){ process, file_take(&lifeline) };
		return NULL;
	}
	detach_from_sonde();
	dup2(guards_end, STDIN_FILENO);
	dup2(fd, STDOUT_FILENO);
	close_range(STDERR_FILENO, ~0U, 0);
	(void)!read(STDIN_FILENO, &byte, 1);
	undo(STDOUT_FILENO, context);
	_exit(0);
}

void guard_deinit(struct guard *guard)
{
	if (!guard->process)
		return;
	file_close(&guard->lifeline);
	while (waitpid(guard->process, NULL, 0) < 0 && errno == EINTR)
		continue;
	guard->process = 0;
}
