#include "base/subprocess.h"

#include <errno.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

int subprocess_capture(const char *const *words, int input, struct buffer *output)
{
	AUTO_CLOSE int captured = memfd_create("output", MFD_CLOEXEC);
	posix_spawn_file_actions_t actions;
	int status = 0;
	pid_t pid;

	if (captured < 0)
		return errno;
	posix_spawn_file_actions_init(&actions);
	if (input >= 0)
		posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, captured, STDOUT_FILENO);
	int failure = posix_spawnp(&pid, words[0], &actions, NULL, (char **)words, environ);

	posix_spawn_file_actions_destroy(&actions);
	if (failure)
		return failure;
	waitpid(pid, &status, 0);
	lseek(captured, 0, SEEK_SET);
	if (!file_read_rest(captured, SIZE_MAX, output))
		return errno;
	return status ? -1 : 0;
}
