/*
 * Asks the kernel itself for the symbol at an address, through BPF. That works whatever
 * kptr_restrict says, knows code loaded a moment ago, and spares reading all of /proc/kallsyms.
 */
#pragma once

#include "base/error.h"

struct symbol_printer;

struct symbol_answer {
	const char *name;
	const char *module; /* NULL if the kernel names none */
	uint64_t offset;
};

MUST_CHECK struct error *symbol_printer_create(struct symbol_printer **printer);
void symbol_printer_destroy(struct symbol_printer *printer);

/* The answer is valid until the next call. */
bool symbol_printer_ask(struct symbol_printer *printer, uint64_t address,
			struct symbol_answer *answer);
/* Where the kernel's code starts, or 0. */
uint64_t symbol_printer_text_start(struct symbol_printer *printer);
