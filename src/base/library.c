#include "base/library.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

bool library_program_is_static(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const ElfW(Phdr) *segments = (const ElfW(Phdr) *)getauxval(AT_PHDR);

	for (size_t i = 0; i < getauxval(AT_PHNUM); i++) {
		if (segments[i].p_type == PT_INTERP)
			return false;
	}
	return true;
}

struct error *library_load(const char *feature, const char *file, const char *package,
			   const struct library_function *functions, size_t count)
{
	/* It would bring in the machine's own C library, beside the one that is linked in. */
	if (library_program_is_static())
		return error_create("the portable build leaves out %s; use Sonde's package, or "
				    "`make install`",
				    feature);
	void *handle = dlopen(file, RTLD_NOW);

	for (size_t i = 0; i < count; i++) {
		void *address = handle ? dlsym(handle, functions[i].name) : NULL;

		if (!address)
			return error_create("cannot load %s: %s; install %s", file, dlerror(),
					    package);
		memcpy(functions[i].pointer, &address, sizeof(address));
	}
	return NULL;
}
