/* Tells static functions of one name apart without DWARF, by the STT_FILE symbols of .symtab. */
#pragma once

#include "symbols/elf/symbol_table.h"
#include "symbols/symbolized_frame.h"

struct symbol_units;

/* Borrows `file`, and reads all names of its .symtab. */
struct symbol_units *symbol_units_create(const struct elf_file *file);
void symbol_units_destroy(struct symbol_units *units);

/* Whether symbol_units_declare() can have anything to say of it. */
bool symbol_may_have_namesakes(const struct symbol *symbol);
/* A function's clones and .cold parts get its own declaration. Zeroes for a global function. */
struct source_declaration symbol_units_declare(struct symbol_units *units,
					       const struct symbol *symbol);
