#include "trace/preload_helpers.h"

#include <string.h>

#include "base/dynamic_library.h"
#include "base/memory.h"
#include "base/text.h"

const struct preload_helper *preload_helper_find(const char *name)
{
	static const struct preload_helper helpers[] = {
		{ "libc", "lttng_ust_libc:*", false },
		{ "pthread", "lttng_ust_pthread:*", false },
		{ "functions", "lttng_ust_cyg_profile:*", true },
		{ "functions-fast", "lttng_ust_cyg_profile_fast:*", true },
		{ "dl", "lttng_ust_dl:*", false },
	};

	for (size_t i = 0; i < COUNT_OF(helpers); i++) {
		if (!strcmp(helpers[i].name, name))
			return &helpers[i];
	}
	return NULL;
}

/* A helper is in ../lib once Sonde is installed, and in lib in the build folder. */
struct error *preload_helper_locate(const struct preload_helper *helper, char **path)
{
	AUTO_FREE char *program = realpath("/proc/self/exe", NULL);

	for (int is_installed = 1; program && is_installed >= 0; is_installed--) {
		AUTO_FREE char *place = string_format(
			"%.*s%slib/libsonde-trace-%s.so", (int)(text_base_name(program) - program),
			program, is_installed ? "../" : "", helper->name);

		*path = realpath(place, NULL);
		if (*path && strpbrk(*path, ": "))
			return error_create("LD_PRELOAD cannot name %s; install Sonde where the "
					    "path has no space or colon",
					    *path);
		if (*path)
			return NULL;
	}
	return error_create(
		"%s libsonde-trace-%s.so; install libsonde-trace1, or run `make install`",
		program_is_static() ? "the portable build leaves out"
				    : "the lib folder beside Sonde's lacks",
		helper->name);
}

struct error *preload_helper_use(const struct preload_helper *helper)
{
	const char *earlier = getenv("LD_PRELOAD");
	AUTO_FREE char *path = NULL;

	TRY(preload_helper_locate(helper, &path));
	AUTO_FREE char *list =
		string_format("%s%s%s", path, earlier ? ":" : "", earlier ? earlier : "");

	setenv("LD_PRELOAD", list, 1);
	return NULL;
}
