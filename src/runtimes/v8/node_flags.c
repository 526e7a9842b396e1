/*
 * The flags go on the command line, which Node hands on to its workers and forks. In NODE_OPTIONS
 * they would leave a log file in the user's folder for each process, as its place cannot be set
 * there.
 */
#include "runtimes/v8/node_flags.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

/* "+" is a temporary file with no name. Given one that it cannot open, Node would log to stdout. */
static char *const flags[] = { "--perf-basic-prof", "--interpreted-frames-native-stack",
			       "--logfile=+", "--no-logfile-per-isolate" };

static bool is_node_script(const char *path)
{
	static const char line[] = "#!/usr/bin/env node\n";
	AUTO_CLOSE int fd = path ? file_open_regular(OWN_ROOT, path, FOLLOW_LINKS) : -1;
	char start[sizeof(line)] = "";

	return fd >= 0 && read(fd, start, strlen(line)) > 0 && !strcmp(start, line);
}

char **node_flags_add(char **command, const char *path, struct arena *arena)
{
	bool is_script = is_node_script(path);
	size_t count = 1;

	if ((!is_script && !TEXT_IS_ANY(text_base_name(command[0]), "node", "nodejs")) ||
	    access("/tmp", W_OK))
		return command;
	for (bool is_nodes = !is_script; command[count]; count++) {
		is_nodes =
			is_nodes && command[count][0] == '-' && strcmp(command[count], "--") != 0;
		if (is_nodes &&
		    TEXT_STARTS_WITH_ANY(command[count], "--perf-", "--perf_", "--prof", "--log"))
			return command;
	}
	char **words = arena_allocate(arena, sizeof(flags) + (count + 2) * sizeof(*words));
	char **next = mempcpy(words + 1, flags, sizeof(flags));

	words[0] = is_script ? "node" : command[0];
	if (is_script)
		*next++ = arena_copy_text(arena, path, strlen(path));
	memcpy(next, command + 1, count * sizeof(*words));
	return words;
}
