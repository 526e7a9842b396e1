/* V8, as Node.js embeds it. Its generated code is named from a perf map. */
#include "runtimes/v8/node_flags.h"
#include "runtimes/v8/roles.h"
#include "unwind/runtime.h"

static const struct launcher launcher = {
	"node nodejs", .kind = LAUNCHER_INTERPRETER, .letters = "r:C:",
	.flags = "--perf-* --interpreted-frames-native-stack --max[-_]*=* --stack[-_]*=* --no-* "
		 "--expose[-_]gc --jitless --inspect --inspect=* --inspect-brk --inspect-brk=* "
		 "--enable-source-maps --trace-warnings --trace-gc --cpu-prof --prof "
		 "--experimental-*-modules --experimental-*-types",
	.valued = "--require --import --loader --conditions --env-file --title"
};

const struct runtime_kind v8_runtime = {
	.language = { .name = "v8", .launcher = &launcher, .refine_role = v8_refine_role },
	.adjust_command = node_flags_add,
};
