#include "runtimes/v8/roles.h"

#include "base/text.h"

static bool is_node(const char *binary)
{
	return TEXT_IS_ANY(binary, "node", "nodejs") || text_starts_with(binary, "libnode.so");
}

void v8_refine_role(const struct frame_description *frame, struct frame_role *role)
{
	if (frame->kind == MODULE_NATIVE) {
		/* With no script on a stack, Node's bindings and libuv say more than libc. */
		if (role->origin == ORIGIN_USER && is_node(frame->module_name))
			role->origin = ORIGIN_STANDARD_LIBRARY;
	} else if (frame->kind == MODULE_JIT) {
		/* A perf map's name has the kind of code and the script: "JS:*read node:fs:1:2". */
		if (TEXT_STARTS_WITH_ANY(frame->function, "Builtin:", "BytecodeHandler:", "Stub:"))
			role->origin = ORIGIN_RUNTIME;
		else if (strstr(frame->function, " node:") ||
			 text_starts_with(frame->file, "node:"))
			role->origin = ORIGIN_STANDARD_LIBRARY;
	}
}
