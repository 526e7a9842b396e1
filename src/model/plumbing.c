#include "model/plumbing.h"

#include "base/text.h"

/* What a Python programmer would know: built-in functions and modules, the collector, the GIL. */
static bool does_work(const char *name)
{
	return TEXT_IS_ANY(name, "_start", "main", "take_gil", "collect", "gc_collect_main",
			   "_PyGC_Collect", "list_sort_impl") ||
	       TEXT_STARTS_WITH_ANY(name, "builtin_", "time_", "os_", "select_", "sock_", "sre_",
				    "_sre_", "zlib_", "_io_", "math_", "_pickle_", "_json",
				    "marshal_");
}

bool plumbing_includes(const struct profile *profile, location_id id)
{
	const struct module *module = profile_module_of(profile, id);

	if (!module->is_interpreter)
		return false;
	const char *name = profile_function_at(profile, id);

	if (TEXT_STARTS_WITH_ANY(text_base_name(profile_text(profile, module->path)), "python",
				 "libpython"))
		return !does_work(name);
	/* A program with the interpreter linked into it has functions of its own. */
	return !*name || TEXT_STARTS_WITH_ANY(name, "Py", "_Py", "pymain_", "pyrun_", "run_mod",
					      "run_eval", "cfunction_", "method_vectorcall",
					      "slot_", "function_code", "call_function");
}

bool *plumbing_find_scripted_stacks(const struct profile *profile)
{
	bool has_interpreter = false;

	vector_each(module, &profile->modules)
		has_interpreter |= module->is_interpreter;
	bool *is_scripted = has_interpreter ? NEW_ARRAY(bool, profile->stacks.count) : NULL;

	for (stack_id id = 1; is_scripted && id < profile->stacks.count; id++) {
		const struct stack *stack = &profile->stacks.items[id];

		is_scripted[id] =
			is_scripted[stack->caller] ||
			profile_module_of(profile, stack->location)->kind == MODULE_SCRIPT;
	}
	return is_scripted;
}
