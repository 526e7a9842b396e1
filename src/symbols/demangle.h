/* Turns a linker's name into the one in the source: C++, and both of Rust's manglings. */
#pragma once

#include "base/arena.h"

/*
 * The result lives in `arena`. It has no symbol version, and no suffix such as .cold or .isra.0:
 * the parts and copies that a compiler makes of a function count as that function.
 */
const char *demangle(struct arena *arena, const char *symbol);
