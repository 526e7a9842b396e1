/* Makes a Node that Sonde launches write a perf map. */
#pragma once

#include "base/arena.h"

/* The command with Node's flags added, in `arena`; or else the command itself. `path` is that of
 * its program, or NULL. */
char **node_flags_add(char **command, const char *path, struct arena *arena);
