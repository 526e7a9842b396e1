#include "runtimes/v8/roles.h"

#include "base/text.h"

void v8_refine_role(const struct frame_description *frame, struct frame_role *role)
{
	if (frame->kind == MODULE_NATIVE) {
		if (TEXT_IS_ANY(frame->module_name, "node", "nodejs") ||
		    text_starts_with(frame->module_name, "libnode.so"))
			role->origin = ORIGIN_RUNTIME;
	} else if (frame->kind == MODULE_JIT) {
		/* A perf map's name holds the kind of code and the script: "JS:*read node:fs:1:2".
		 */
		if (TEXT_STARTS_WITH_ANY(frame->function, "Builtin:", "BytecodeHandler:", "Stub:"))
			role->origin = ORIGIN_RUNTIME;
		else if (strstr(frame->function, " node:") ||
			 text_starts_with(frame->file, "node:"))
			role->origin = ORIGIN_STANDARD_LIBRARY;
	}
}
