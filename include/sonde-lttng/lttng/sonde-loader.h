/*
 * LTTng-UST's dynamic linkage: loads libsonde-trace with dlopen(), so a program whose probes are in
 * another object need not link with the library, or even have it.
 */
#ifndef SONDE_LTTNG_LOADER_H
#define SONDE_LTTNG_LOADER_H

#include <dlfcn.h>

#include <sonde/trace_abi.h>

static SONDE_UNTRACED void sonde_trace_register_if_found(struct sonde_trace_module *module)
{
	void *library = dlopen("libsonde-trace.so.1", RTLD_NOW);
	void *symbol = library ? dlsym(library, "sonde_trace_register") : NULL;
	void (*function)(struct sonde_trace_module *);

	__builtin_memcpy(&function, &symbol, sizeof(function));
	if (function)
		function(module);
	else
		dlerror();
}

SONDE_REGISTRATION(sites, 102, sonde_trace_register_if_found)

#endif
