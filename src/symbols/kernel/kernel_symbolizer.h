/* Symbolizes kernel addresses as locations. No kernel address ever reaches the profile. */
#pragma once

#include "model/id_visitor.h"

struct kernel_symbolizer;

/* Uses BPF if it may, else /proc/kallsyms, which takes a moment to read. */
struct kernel_symbolizer *kernel_symbolizer_create(struct profile *profile);
struct recorded_kernel {
	const char *build_id; /* "" if unknown */
	uint64_t text_start;  /* 0 if it was hidden */
	const char *kallsyms; /* the path of a copy that came with the recording, or NULL */
	bool may_be_running;  /* for want of a build id */
};

/*
 * For another tool's recording. Symbols come from the running kernel if it is the same, or from
 * perf's build-id cache.
 */
struct kernel_symbolizer *kernel_symbolizer_create_recorded(struct profile *profile,
							    struct recorded_kernel kernel);
void kernel_symbolizer_destroy(struct kernel_symbolizer *symbolizer);

/* Whether any source of symbols is open to this user. */
bool kernel_symbolizer_has_symbols(const struct kernel_symbolizer *symbolizer);
/* Whether the kernel's image or a module can be at that address. */
bool kernel_symbolizer_may_hold(const struct kernel_symbolizer *symbolizer, uint64_t address);
location_id kernel_symbolizer_locate(struct kernel_symbolizer *symbolizer, uint64_t address);

struct symbol_offset {
	const char *symbol; /* "" if it is unknown; valid until the symbolizer's next call */
	uint64_t offset;
};

/*
 * As the kernel's %pS has it. A location is named for its function, but the offset counts from
 * the part or copy, such as f.cold, and with the function's name would be another address.
 */
struct symbol_offset kernel_symbolizer_symbol_at(struct kernel_symbolizer *symbolizer,
						 uint64_t address);
/* The kernel has loaded a BPF program or a trampoline here. */
void kernel_symbolizer_add(struct kernel_symbolizer *symbolizer, uint64_t address, uint64_t size,
			   const char *name);
void kernel_symbolizer_add_module(struct kernel_symbolizer *symbolizer, uint64_t address,
				  uint64_t size, const char *path);
/* It takes NULL. */
void kernel_symbolizer_visit_ids(struct kernel_symbolizer *symbolizer,
				 const struct id_visitor *visitor);
/* "" if it is unknown. The caller frees it. */
char *kernel_running_build_id(void);
