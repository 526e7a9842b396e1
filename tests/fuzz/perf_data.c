/* perf.data. Its copied stacks lead into the unwinder. */
#include "formats/perf_data/reader.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct span input = { data, size };

	if (perf_data_detect(input))
		fuzz_any_view(fuzz_file("input", input), size);
	return 0;
}
