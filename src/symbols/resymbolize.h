/*
 * Symbolizes a recording again, from binaries and debug files that were missing when it was made.
 */
#pragma once

#include "model/profile.h"
#include "symbols/files/debug_files.h"

/* `vmlinux` may be NULL; the usual places are searched too. A name never gets worse. */
void resymbolize(struct profile *profile, struct debug_search search, const char *vmlinux);
