/* Scratch files for the libFuzzer targets, and running a command on one. */
#include "fuzz.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/parse.h"
#include "cli/commands.h"

#define FOLDER "folder"

static char home[] = "/dev/shm/sonde-fuzz-XXXXXX";

static void remove_home(void)
{
	folder_remove(home);
}

static const char *place(const char *name, char path[PATH_MAX])
{
	static bool is_made;

	if (!is_made) {
		fuzz_require(mkdtemp(home));
		atexit(remove_home);
		is_made = true;
	}
	snprintf(path, PATH_MAX, "%s/%s", home, name);
	return path;
}

const char *fuzz_file(const char *name, struct span contents)
{
	static char path[PATH_MAX];
	AUTO_CLOSE int fd = open(place(name, path), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	fuzz_require(fd >= 0 && file_write_all(fd, contents.data, contents.size) == contents.size);
	return path;
}

const char *fuzz_folder(void)
{
	static char path[PATH_MAX];

	folder_remove(place(FOLDER, path));
	fuzz_require(!mkdir(path, 0700));
	return path;
}

void fuzz_command(const char *words, const char *path)
{
	CLEANUP(arena_deinit) struct arena arena = { 0 };
	AUTO_FREE char *line = string_format("%s %s", words, path);
	char **argv;

	fuzz_require(parse_words(line, &arena, &argv));
	struct error *error = commands_dispatch(argv, &(int){ 0 });

	fuzz_require(!error || *error->message);
	error_destroy(error);
}

void fuzz_any_view(const char *path, size_t choice)
{
	static const char *const views[] = {
		"fold --lines -i",
		"fold --wall --wakers -i",
		"fold --calls -i",
		"fold --compat --all -i",
		"report --stdio --header -g --children -i",
		"report --stdio --sort pid,tid,cpu,dso,srcline -i",
		"report --stdio --off-cpu -i",
		"flame -o /dev/null -i",
		"script --header -i",
		"annotate -i",
		"view -o /dev/null -i",
		"view -o /dev/null --limit 100 -i",
		"export --format pprof -o /dev/null -i",
		"export --format speedscope -o /dev/null -i",
		"export --format firefox -o /dev/null -i",
		"export --format perfetto -o /dev/null -i",
		"trace analyze --histograms",
	};

	fuzz_command(views[choice % COUNT_OF(views)], path);
}
