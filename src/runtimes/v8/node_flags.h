/* Makes a Node that Sonde launches write a perf map. */
#pragma once

#include "base/arena.h"

/* The command with Node's flags added, in `arena`; or else the command itself. */
char **node_flags_add(char **command, struct arena *arena);
