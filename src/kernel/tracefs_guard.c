#include "kernel/tracefs_guard.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

#define PAUSE_MICROSECONDS 10000
#define MOST_TRIES 60000

bool tracefs_write(int tracefs, struct tracefs_setting setting)
{
	int manner = strcmp(setting.file, "kprobe_events") != 0 ? O_TRUNC : O_APPEND;
	AUTO_CLOSE int fd = openat(tracefs, setting.file, O_WRONLY | O_CLOEXEC | manner);
	size_t length = strlen(setting.value);

	return fd >= 0 && file_write_all(fd, setting.value, length) == length;
}

/* It leaves Sonde's session and name behind, so that what kills Sonde spares it. */
static _Noreturn void stand_guard(int lifeline, int tracefs, const struct tracefs_setting *undoing,
				  size_t count)
{
	sigset_t all;
	char byte;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "ftrace-guard");
	dup2(lifeline, STDIN_FILENO);
	dup2(tracefs, STDOUT_FILENO);
	close_range(STDERR_FILENO, ~0U, 0);
	(void)!read(STDIN_FILENO, &byte, 1);
	/* Things stay busy until a dying Sonde's other descriptors are closed too. */
	for (size_t i = 0, tries = 0; i < count; i++) {
		while (!tracefs_write(STDOUT_FILENO, undoing[i]) && errno == EBUSY &&
		       tries++ < MOST_TRIES)
			usleep(PAUSE_MICROSECONDS);
	}
	_exit(0);
}

struct error *tracefs_guard_init(struct tracefs_guard *guard, int tracefs,
				 const struct tracefs_setting *undoing, size_t count)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return error_system(errno, "cannot start the process that resets ftrace");
	AUTO_CLOSE int guards_end = ends[0];
	AUTO_CLOSE int lifeline = ends[1];
	pid_t process = fork();

	if (!process)
		stand_guard(guards_end, tracefs, undoing, count);
	if (process < 0)
		return error_system(errno, "cannot start the process that resets ftrace");
	*guard = (struct tracefs_guard){ process, file_take(&lifeline) };
	return NULL;
}

void tracefs_guard_deinit(struct tracefs_guard *guard)
{
	if (!guard->process)
		return;
	file_close(&guard->lifeline);
	while (waitpid(guard->process, NULL, 0) < 0 && errno == EINTR)
		continue;
	guard->process = 0;
}
