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
#define PAGE_TIMEOUT (60 * SECOND)

struct error *hooks_init(struct hooks *hooks, struct archive *archive, const char *command,
			 const sigset_t *mask)
{
	char **words;

	*hooks = (struct hooks){ archive, mask, .page.fd = -1 };
	if (!command)
		return NULL;
	if (!parse_words(command, &hooks->texts, &words) || !*words)
		return error_usage(
			"--run takes a program and its arguments, with every quote closed");
	AUTO_FREE char *program = child_find_program(*words);

	if (!program || access(program, X_OK))
		return error_create("--run names %s, which is no program that can be run; no shell "
				    "is used, so name a script for more",
				    *words);
	for (; *words; words++)
		vector_push(&hooks->command, *words);
	vector_push(&hooks->command, NULL);
	vector_push(&hooks->command, NULL);
	return NULL;
}

void hooks_deinit(struct hooks *hooks)
{
	hooks_step(hooks, true);
	vector_deinit(&hooks->command);
	vector_deinit(&hooks->commands);
	arena_deinit(&hooks->texts);
}

/* Returns the child's pid, or 0 after a message. `out` is its stdout, or -1. */
static int spawn(const struct hooks *hooks, const char *program, const char *const *words, int out)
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
	posix_spawnattr_setsigmask(&attributes, hooks->mask);
	/* In a process group of its own, the child survives a second Ctrl-C at the terminal. */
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

static void run_command(struct hooks *hooks)
{
	const char **words = hooks->command.items;

	if (hooks->commands.count >= MOST_COMMANDS) {
		message("%s is not run for %s, because %d earlier ones have not ended", *words,
			hooks->recording, MOST_COMMANDS);
		return;
	}
	words[hooks->command.count - 2] = hooks->recording;
	int pid = spawn(hooks, *words, words, -1);

	if (pid)
		vector_push(&hooks->commands, pid);
}

static void finish_page(struct hooks *hooks)
{
	output_deinit(&hooks->page);
	hooks->page = (struct output){ .fd = -1 };
	hooks->viewer = 0;
	message("saved %s", hooks->recording);
	if (hooks->command.count)
		run_command(hooks);
	free(TAKE(hooks->recording));
}

void hooks_start(struct hooks *hooks, const char *stem)
{
	AUTO_FREE char *path = string_format("%s.html", stem);
	struct error *error = output_init(&hooks->page, path, OUTPUT_PRIVATE);

	hooks->recording = string_format("%s%s.data", *stem == '-' ? "./" : "", stem);
	if (!error)
		hooks->viewer = spawn(hooks, "/proc/self/exe",
				      (const char *[]){ "sonde", "view", "-q", "--for-watch", "-o",
							"-", "-i", hooks->recording, NULL },
				      hooks->page.fd);
	hooks->page_deadline = clock_now() + PAGE_TIMEOUT;
	report(error);
	if (!hooks->viewer)
		finish_page(hooks);
}

static struct error *publish_page(struct hooks *hooks, int status)
{
	if (status)
		return error_create("`sonde view %s` failed", hooks->recording);
	TRY(output_publish(&hooks->page, REPLACE_EARLIER));
	archive_add(hooks->archive, hooks->page.path);
	return NULL;
}

void hooks_step(struct hooks *hooks, bool waits_for_page)
{
	int status = 0;

	for (size_t i = hooks->commands.count; i--;) {
		if (!waitpid(hooks->commands.items[i], &status, WNOHANG))
			continue;
		hooks->commands.items[i] = hooks->commands.items[--hooks->commands.count];
		if (status)
			message("%s ended with status %d", *hooks->command.items,
				WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
	}
	if (!hooks->viewer)
		return;
	while (!waitpid(hooks->viewer, &status, WNOHANG)) {
		if (clock_now() > hooks->page_deadline)
			kill(hooks->viewer, SIGKILL);
		if (!waits_for_page)
			return;
		usleep(10000);
	}
	report(publish_page(hooks, status));
	finish_page(hooks);
}
