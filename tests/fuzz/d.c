/* D, from its text to BPF. Nothing is loaded or attached. */
#include "dtrace/sources.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(d_script_deinit) struct d_script script;
	const struct d_source_request request = { fuzz_file("input.d", (struct span){ data, size }),
						  true, D_PROBE };

	d_script_init(&script);
	if (!error_discard(d_add_source(&script, request, NULL)))
		error_discard(d_compile(&script));
	return 0;
}
