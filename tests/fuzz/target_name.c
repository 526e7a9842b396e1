/* A recording's command line, on its way into a picture. */
#include "analysis/target_name.h"

#include <string.h>

#include "base/memory.h"
#include "fuzz.h"

#define SECRET "hunter2"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = string_format("%.*s", (int)size, (const char *)data);
	AUTO_FREE char *longer = string_format("%s --key=" SECRET, text);
	AUTO_FREE char *name = target_name(text);
	AUTO_FREE char *longer_name = target_name(longer);

	/* Only a description of running processes is kept whole. A backslash joins two words. */
	if (name && longer_name && strcmp(longer_name, longer) != 0 && !strchr(text, '\\'))
		fuzz_require(strstr(name, SECRET) || !strstr(longer_name, SECRET));
	return 0;
}
