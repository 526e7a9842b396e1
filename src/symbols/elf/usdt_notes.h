/* The probes that sys/sdt.h has put into a binary. */
#pragma once

#include "symbols/elf/elf_file.h"

/* Its text lives in the file, and its addresses are as linked. */
struct static_probe {
	uint64_t address;
	uint64_t semaphore; /* 0 if it has none */
	const char *provider;
	const char *name;
	const char *arguments;
};

typedef VECTOR(struct static_probe) static_probes;

void static_probes_read(const struct elf_file *file, static_probes *probes);
