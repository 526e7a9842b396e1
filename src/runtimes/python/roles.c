#include "runtimes/python/roles.h"

#include <fnmatch.h>

#include "base/text.h"

static bool is_standard_module(const char *path)
{
	return text_starts_with(path, "<frozen ") ||
	       (strstr(path, "/lib/python3") && !strstr(path, "-packages/"));
}

/* Conditions, on which events and queues are built, and the workers of a thread pool. */
static bool awaits_work(const struct frame_description *frame)
{
	const char *last_dot = strrchr(frame->function, '.');
	const char *name = last_dot ? last_dot + 1 : frame->function;
	const char *file = text_base_name(frame->file);

	return (!strcmp(name, "wait") && !strcmp(file, "threading.py")) ||
	       (!strcmp(name, "_worker") && !strcmp(file, "thread.py"));
}

/* What a Python programmer would know: built-in functions and modules, the collector, the GIL. */
static bool is_known_to_scripts(const char *function)
{
	return TEXT_IS_ANY(function, "_start", "main", "take_gil", "collect", "gc_collect_main",
			   "_PyGC_Collect", "list_sort_impl") ||
	       TEXT_STARTS_WITH_ANY(function, "builtin_", "time_", "os_", "select_", "sock_",
				    "sre_", "_sre_", "zlib_", "_io_", "math_", "_pickle_", "_json",
				    "marshal_");
}

static bool is_internal(const struct frame_description *frame)
{
	if (frame->is_inlined)
		return true;
	if (TEXT_STARTS_WITH_ANY(frame->module_name, "python", "libpython"))
		return !is_known_to_scripts(frame->function);
	/* A program with the interpreter linked into it has functions of its own. */
	return !*frame->function ||
	       TEXT_STARTS_WITH_ANY(frame->function, "Py", "_Py", "pymain_", "pyrun_", "run_mod",
				    "run_eval", "cfunction_", "method_vectorcall", "slot_",
				    "function_code", "call_function");
}

/* The interpreter or an extension module. In other tools' profiles, only the file's name tells. */
static bool is_cpython_binary(const struct frame_description *frame)
{
	return frame->is_in_interpreter || text_starts_with(frame->module_name, "libpython") ||
	       !fnmatch("python[23]*", frame->module_name, 0) ||
	       strstr(frame->module_name, ".cpython-");
}

void python_refine_role(const struct frame_description *frame, struct frame_role *role)
{
	if (frame->kind == MODULE_SCRIPT) {
		if (is_standard_module(frame->module_path))
			role->origin = ORIGIN_STANDARD_LIBRARY;
		if (awaits_work(frame))
			role->awaits = AWAITS_WORK;
	} else if (frame->kind == MODULE_NATIVE && is_cpython_binary(frame)) {
		role->origin = ORIGIN_RUNTIME;
		role->is_interpreter_internal = frame->is_in_interpreter && is_internal(frame);
		/* The GIL is built on a condition variable. */
		if (strstr(frame->function, "take_gil"))
			role->awaits = AWAITS_RESOURCE;
	}
}
