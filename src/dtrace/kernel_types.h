/*
 * Imports the running kernel's types from BTF, and its symbols from kallsyms. Each is read when
 * first needed.
 */
#pragma once

#include "dtrace/script.h"

struct d_signature {
	struct d_type *result; /* NULL if BTF lacks the function */
	VECTOR(struct d_type *) parameters;
	uint32_t trampoline_id; /* in BTF, if fentry and fexit can attach to it; else 0 */
};

struct d_signature d_kernel_signature(struct d_script *script, const char *module,
				      const char *name);
/* The BTF id of the per-CPU variable that has preempt_count at `offset`; or 0. */
uint32_t d_kernel_preemption_count(struct d_script *script, uint32_t *offset);

/* Each gives NULL or false if the kernel has no such thing. */
struct d_type *d_kernel_typedef(struct d_script *script, const char *name);
struct d_type *d_kernel_enumeration(struct d_script *script, const char *tag);
bool d_kernel_enumerator(struct d_script *script, const char *name, int64_t *value);
struct d_type *d_kernel_function(struct d_script *script, const char *name);

/* Reads the members of a structure that came from BTF, or has only a tag so far. */
void d_kernel_complete(struct d_script *script, struct d_type *type);
/* The offset of `path`, which is member names joined by dots. Fails if there is no such member. */
uint32_t d_kernel_offset(struct d_script *script, const char *structure, const char *path);
/* `module` is "" for any. Fails if there is no such symbol. */
uint64_t d_kernel_symbol_address(struct d_script *script, const char *at, const char *module,
				 const char *name);
