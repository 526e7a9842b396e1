/* The running kernel's symbols, as /proc/kallsyms lists them. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

struct kernel_symbol {
	uint64_t address;
	const char *name;
	const char *module; /* NULL in the kernel itself */
};

/* All zeroes is an empty list. */
struct kallsyms {
	VECTOR(struct kernel_symbol) symbols;
	uint64_t text_start; /* 0 if addresses are hidden from this user */
	struct arena names;
};

void kallsyms_deinit(struct kallsyms *list);

/* Takes the text of /proc/kallsyms, and changes it. */
void kallsyms_parse(struct kallsyms *list, char *text);
/* Adds code that appeared later, such as a BPF program. */
void kallsyms_add(struct kallsyms *list, uint64_t address, uint64_t size, const char *name,
		  const char *module);
const struct kernel_symbol *kallsyms_find(const struct kallsyms *list, uint64_t address);
