/* perf script, folded stacks, bcc, bpftrace, DTrace and D's JSON, in any packing or encoding. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_any_view(fuzz_file("input", (struct span){ data, size }), size);
	return 0;
}
