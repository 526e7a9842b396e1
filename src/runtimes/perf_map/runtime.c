/* Any JIT compiler that lists its code in a perf map or a jitdump file. */
#include "unwind/runtime.h"

const struct runtime_kind perf_map_runtime = {
	.language = { .name = "perf_map" },
};
