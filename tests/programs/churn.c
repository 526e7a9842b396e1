/*
 * Carries out lines that read "VERB FIRST SECOND", with no pause between them.
 *
 *   overwrite FROM TO    in place, as cp does
 *   disguise FROM TO     the same, but TO keeps its modification time
 *   rename FROM TO, remove PATH -, chmod PATH -
 *   link OBJECT PATH     builds a program
 *   start PATH MICROSECONDS, wait - -      runs a program
 *   load PATH MICROSECONDS                 runs a plugin, and unloads it
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int overwrite(const char *from, const char *to, int keeps_time)
{
	struct stat earlier;
	int had_time = keeps_time && !stat(to, &earlier);
	int input = open(from, O_RDONLY);
	int output = open(to, O_WRONLY | O_CREAT | O_TRUNC, 0755);

	if (sendfile(output, input, NULL, 1 << 30) <= 0)
		return -1;
	if (had_time)
		futimens(output, (struct timespec[]){ earlier.st_atim, earlier.st_mtim });
	return close(input) | close(output);
}

static int start(char **words)
{
	pid_t child;

	return posix_spawnp(&child, words[0], NULL, NULL, words, environ);
}

static int finish(void)
{
	int status = 1;

	wait(&status);
	return status;
}

static int load(const char *path, const char *microseconds)
{
	void *plugin = dlopen(path, RTLD_NOW);

	if (!plugin)
		return -1;
	((void (*)(long))dlsym(plugin, "run"))(strtol(microseconds, NULL, 10));
	return dlclose(plugin);
}

static int carry_out(const char *verb, char *first, char *second)
{
	if (!strcmp(verb, "overwrite") || !strcmp(verb, "disguise"))
		return overwrite(first, second, !strcmp(verb, "disguise"));
	if (!strcmp(verb, "rename"))
		return rename(first, second);
	if (!strcmp(verb, "remove"))
		return unlink(first);
	if (!strcmp(verb, "chmod"))
		return chmod(first, 0755);
	if (!strcmp(verb, "link"))
		return start((char *[]){ "gcc", first, "-o", second, NULL }) || finish();
	if (!strcmp(verb, "start"))
		return start((char *[]){ first, second, NULL });
	return strcmp(verb, "load") ? finish() : load(first, second);
}

int main(int count, char **words)
{
	FILE *script = count > 1 ? fopen(words[1], "re") : stdin;
	char verb[16];
	char first[256];
	char second[256];

	while (script && fscanf(script, "%15s %255s %255s", verb, first, second) == 3) {
		if (carry_out(verb, first, second))
			err(1, "%s %s %s", verb, first, second);
	}
	return !script || fclose(script);
}
