/* CPython's three formats of line table. */
#pragma once

#include "base/cursor.h"

/* The line of the instruction that is `offset` bytes into the code; 0 if it has none. */
uint32_t python_line_at(struct cursor table, unsigned minor_version, uint32_t first_line,
			uint64_t offset);
