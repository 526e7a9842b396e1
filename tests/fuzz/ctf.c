/* A CTF trace: its metadata, the separator, and one stream. */
#include <string.h>

#include "fuzz.h"

#define SEPARATOR "\n=stream=\n"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *separator = memmem(data, size, SEPARATOR, strlen(SEPARATOR));
	const char *folder = fuzz_folder();

	if (!separator)
		return 0;
	const uint8_t *stream = separator + strlen(SEPARATOR);

	fuzz_file("folder/metadata", (struct span){ data, (size_t)(separator - data) });
	fuzz_file("folder/stream", (struct span){ stream, size - (size_t)(stream - data) });
	if (size % 2)
		fuzz_any_view(folder, size / 2);
	else
		fuzz_command(
			size % 4
				? "trace view --json"
				: "trace view --symbols --clock-date --wall-clock -f '1 || id > 1'",
			folder);
	return 0;
}
