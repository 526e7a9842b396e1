/* pprof profiles. */
#include "formats/pprof/reader.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct span input = { data, size };

	if (pprof_detect(input))
		fuzz_any_view(fuzz_file("input", input), size);
	return 0;
}
