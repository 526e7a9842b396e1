/* A code object's line table, in each of CPython's formats. */
#include "fuzz.h"
#include "runtimes/python/lines.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (unsigned minor_version = 9; minor_version <= 11; minor_version++) {
		python_line_at(cursor_over(data, size), minor_version, 1, size);
		python_first_position(cursor_over(data, size), minor_version);
	}
	return 0;
}
