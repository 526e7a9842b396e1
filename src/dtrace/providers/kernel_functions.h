/* The kernel functions that fbt can probe, from ftrace's available_filter_functions. */
#pragma once

#include "dtrace/script.h"

struct d_kernel_function {
	const char *name;
	const char *module;
	uint32_t number; /* its place in the kernel's list */
	/* One for each function of that name; 0 if the kernel does not say. */
	VECTOR(uint64_t) addresses;
	const struct d_probe *probes[2]; /* its entry and its return, if they have been matched */
	bool is_left_out;
	bool was_counted;
};

/* The list is long, so a line becomes a function only when a description may match it. */
struct d_kernel_functions {
	VECTOR(char *) lines; /* NULL once used */
	VECTOR(struct d_kernel_function *) known;
	struct map by_name;   /* by a hash of the name and the module */
	struct map blacklist; /* by the same */
	const char *obstacle; /* why there are none, with the fix; or NULL */
	bool lists_addresses;
	bool attaches_many;
	bool uses_events; /* kprobe events of tracefs, for want of kprobe_multi */
};

/* Afterwards, the functions whose names match the glob are among the known ones. */
struct d_kernel_functions *d_kernel_functions(struct d_script *script, const char *pattern);
/*
 * Finds the starts of the functions that have probes. Until then an address may be 0, or lie a few
 * bytes into its function. False if the kernel hides them.
 */
bool d_find_kernel_function_starts(struct d_kernel_functions *functions);
/* NULL if there is none. */
struct d_kernel_function *d_find_kernel_function(const struct d_kernel_functions *functions,
						 const char *module, const char *name);
/* "FILE:LINE", or NULL if there is no vmlinux with debug data. */
const char *d_kernel_function_source(struct d_script *script, const char *name);
