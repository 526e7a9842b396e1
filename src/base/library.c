#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

struct error *library_load(const char *file, const char *package,
			   const struct library_function *functions, size_t count)
{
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
