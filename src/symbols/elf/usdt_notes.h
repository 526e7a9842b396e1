/* The USDT probes that sys/sdt.h has put into a binary's .note.stapsdt. */
#pragma once

#include "symbols/elf/elf_file.h"

/* Its text lives in the file, and its addresses are as linked. */
struct usdt_note {
	uint64_t address;
	uint64_t semaphore; /* 0 if it has none */
	const char *provider;
	const char *name;
	const char *arguments;
};

typedef VECTOR(struct usdt_note) usdt_notes;

void usdt_notes_read(const struct elf_file *file, usdt_notes *probes);
