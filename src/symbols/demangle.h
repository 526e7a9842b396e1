/* Demangles symbols: C++'s Itanium mangling, and Rust's legacy and v0 manglings. */
#pragma once

#include "base/arena.h"

/*
 * The result lives in `arena`. It has no symbol version, and no suffix such as .cold or .isra.0:
 * the parts and copies that a compiler makes of a function count as that function.
 */
const char *demangle(struct arena *arena, const char *symbol);
