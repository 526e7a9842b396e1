/* The kernel's functions that can be traced. */
#pragma once

#include "dtrace/script.h"

struct d_kernel_function {
	const char *name;
	const char *module;
	/* One for each function of that name; 0 if the kernel does not say. */
	VECTOR(uint64_t) addresses;
	const struct d_probe *probes[2]; /* its entry and its return, if they have been matched */
	bool is_left_out;
	bool was_counted;
};

struct d_kernel_functions {
	VECTOR(struct d_kernel_function) all;
	struct map indexes;   /* plus 1, by a hash of the name and the module */
	const char *obstacle; /* why there are none, with the fix; or NULL */
	bool attaches_many;
	bool has_starts;
};

/* They are read at the first call. */
struct d_kernel_functions *d_kernel_functions(struct d_script *script);
/* Until then, an address may lie a few bytes into its function. It takes a moment. */
void d_find_kernel_function_starts(struct d_kernel_functions *functions);
/* NULL if there is none. */
struct d_kernel_function *d_find_kernel_function(const struct d_kernel_functions *functions,
						 const char *module, const char *name);
/* "FILE:LINE", or NULL if there is no vmlinux with debug data. */
const char *d_kernel_function_source(struct d_script *script, const char *name);
