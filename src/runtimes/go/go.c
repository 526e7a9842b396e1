/* Go. Its frames are native, and its own function table describes them. */
#include "runtimes/go/roles.h"
#include "unwind/runtime.h"

const struct runtime_kind go_runtime = {
	.language = { .name = "go", .refine_role = go_refine_role },
};
