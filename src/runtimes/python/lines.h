/* Decodes CPython's three formats of line table. */
#pragma once

#include "base/cursor.h"

/* The line of the instruction that is `offset` bytes into the code; 0 if it has none. */
uint32_t python_line_at(struct cursor table, unsigned minor_version, uint32_t first_line,
			uint64_t offset);

/*
 * Where the first instruction that has columns starts, as a number that grows along the source.
 * It is 0 if there is none, as before 3.11.
 */
uint32_t python_first_position(struct cursor table, unsigned minor_version);
