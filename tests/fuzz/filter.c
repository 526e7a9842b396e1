/* A tracing filter, both as text and as the code that a program finds in the shared plan. */
#include "common/filter.h"

#include "base/memory.h"
#include "fuzz.h"
#include "trace/filter_compiler.h"

static struct filter_value look_up(const void *context, const char *name, uint64_t index)
{
	(void)context;
	if (*name == 't')
		return filter_text("some text", SIZE_MAX);
	return *name == 'r' ? (struct filter_value){ FILTER_FLOAT, .real = 2.5 }
			    : filter_integer((int64_t)index);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = string_format("%.*s", (int)size, (const char *)data);
	LOCAL_BUFFER(code);

	if (!error_discard(filter_compile(text, &code)))
		filter_passes((const uint8_t *)buffer_text(&code), code.size, look_up, NULL);
	filter_passes(data, size, look_up, NULL);
	return 0;
}
