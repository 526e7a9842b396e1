/* Go. Its frames are native, and its own function table describes them. */
#include "unwind/runtime.h"

const struct runtime_kind go_runtime = {
	.language = { .name = "go" },
};
