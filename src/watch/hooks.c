#include "watch/hooks.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/message.h"
#include "base/parse.h"
#include "capture/target/child.h"

#define MOST_COMMANDS 4
#define PAGE_PATIENCE (60 * SECOND)

struct error *errands_init(struct errands *errands, struct archive *archive, const char *command,
			   const sigset_t *mask)
{
	char **words;

	*errands = (struct errands){ archive, mask, .page.fd = -1 };
	if (!command)
		return NULL;
	if (!parse_words(command, &errands->texts, &words) || !*words)
		return error_usage(
			"--run takes a program and its arguments, with every quote closed");
	AUTO_FREE char *program = child_find_program(*words);

	if (!program || access(program, X_OK))
		return error_create("--run names %s, which is no program that can be run; no shell "
				    "is used, so name a script for more",
				    *words);
	for (; *words; words++)
		vector_push(&errands->command, *words);
	vector_push(&errands->command, NULL);
	vector_push(&errands->command, NULL);
	return NULL;
}

void errands_deinit(struct errands *errands)
{
	errands_step(errands, true);
	vector_deinit(&errands->command);
	vector_deinit(&errands->commands);
	arena_deinit(&errands->texts);
}

/* Gives its pid, or 0 after a message. `out` may be -1. */
static int spawn(const struct errands *errands, const char *program, const char *const *words,
		 int out)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	if (out >= 0)
		posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
	/* libcurl leaves its sockets open across exec. */
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, errands->mask);
	/* In a group of its own, a second Ctrl-C at the terminal does not cut it short. */
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
	int failure = posix_spawnp(&pid, program, &actions, &attributes, (char **)words, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	if (failure)
		message("cannot run %s: %s", *words, strerror(failure));
	return failure ? 0 : pid;
}

static void report(struct error *error)
{
	if (error)
		message("the spike has no page: %s", error->message);
	error_destroy(error);
}

static void run_command(struct errands *errands)
{
	const char **words = errands->command.items;

	if (errands->commands.count >= MOST_COMMANDS) {
		message("%s is not run for %s, because %d earlier ones have not ended", *words,
			errands->recording, MOST_COMMANDS);
		return;
	}
	words[errands->command.count - 2] = errands->recording;
	int pid = spawn(errands, *words, words, -1);

	if (pid)
		vector_push(&errands->commands, pid);
}

static void conclude(struct errands *errands)
{
	output_deinit(&errands->page);
	errands->page = (struct output){ .fd = -1 };
	errands->viewer = 0;
	message("saved %s", errands->recording);
	if (errands->command.count)
		run_command(errands);
	free(TAKE(errands->recording));
}

void errands_start(struct errands *errands, const char *stem)
{
	AUTO_FREE char *path = string_format("%s.html", stem);
	struct error *error = output_init(&errands->page, path, OUTPUT_PRIVATE);

	errands->recording = string_format("%s%s.data", *stem == '-' ? "./" : "", stem);
	if (!error)
		errands->viewer =
			spawn(errands, "/proc/self/exe",
			      (const char *[]){ "sonde", "view", "-q", "--for-watch", "-o", "-",
						"-i", errands->recording, NULL },
			      errands->page.fd);
	errands->page_deadline = clock_now() + PAGE_PATIENCE;
	report(error);
	if (!errands->viewer)
		conclude(errands);
}

static struct error *publish_page(struct errands *errands, int status)
{
	if (status)
		return error_create("`sonde view %s` failed", errands->recording);
	TRY(output_publish(&errands->page, REPLACE_EARLIER));
	archive_add(errands->archive, errands->page.path);
	return NULL;
}

void errands_step(struct errands *errands, bool waits_for_page)
{
	int status = 0;

	for (size_t i = errands->commands.count; i--;) {
		if (!waitpid(errands->commands.items[i], &status, WNOHANG))
			continue;
		errands->commands.items[i] = errands->commands.items[--errands->commands.count];
		if (status)
			message("%s ended with status %d", *errands->command.items,
				WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
	}
	if (!errands->viewer)
		return;
	while (!waitpid(errands->viewer, &status, WNOHANG)) {
		if (clock_now() > errands->page_deadline)
			kill(errands->viewer, SIGKILL);
		if (!waits_for_page)
			return;
		usleep(10000);
	}
	report(publish_page(errands, status));
	conclude(errands);
}
