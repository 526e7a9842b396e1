/* Finds the CTF trace that `sonde trace view` or `analyze` reads, by a session's name or by
 * default. */
#pragma once

#include "base/arena.h"

/*
 * The folder of the session that `word` names, if that is no file. For NULL, the current session's
 * or else the newest trace. NULL if there is none.
 */
const char *find_trace_folder(const char *word, struct arena *arena);