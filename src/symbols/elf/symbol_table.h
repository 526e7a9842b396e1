/* Looks up functions by address in a binary's .symtab, .dynsym and PLT. */
#pragma once

#include "base/arena.h"
#include "symbols/elf/function_map.h"

struct symbol {
	uint64_t address;
	const char *name; /* as the file has it */
	uint32_t size;
	uint8_t binding;
	bool is_resolver; /* STT_GNU_IFUNC */
	/* Private to the table. */
	bool is_plt_entry;
	bool has_type;
	bool is_chosen; /* from among its aliases */
};

typedef VECTOR(struct symbol) symbol_vector;

/* All zeroes is an empty table. It must not move once it has a file. */
struct symbol_table {
	symbol_vector symbols;
	struct arena made_names;
	/* Of the first file with code, to tell how far a symbol of no size reaches. */
	struct cfi_table cfi;
	struct function_map functions;
};

void symbol_table_deinit(struct symbol_table *table);

/* Adds .symtab and .dynsym, and a name for each PLT entry. Borrows `file`. */
void symbol_table_add(struct symbol_table *table, const struct elf_file *file);
/* Call once after adding. */
void symbol_table_finish(struct symbol_table *table);

/*
 * Of several names for one address, it gives the one people know. A symbol of no size names only
 * the function that it lies in. `function_start` is what the recorder found, or else `address`.
 */
const struct symbol *symbol_table_find(struct symbol_table *table, uint64_t address,
				       uint64_t function_start);
/* The size of the function that begins at `start`, with or without a symbol; 0 if unknown. */
uint64_t symbol_table_function_size(struct symbol_table *table, uint64_t start);
/* The address of any symbol in .symtab, or 0. It searches the whole table. */
uint64_t symbol_address(const struct elf_file *file, const char *name);
/* What the file exports under that name, or if it is static what it has; else zeroes. */
struct symbol symbol_defined(const struct elf_file *file, const char *name);
/* Appends each function that the file defines, under each of its names. */
void symbol_list_functions(const struct elf_file *file, symbol_vector *functions);
/* Appends the functions that the dynamic linker may bind another file's call to. */
void symbol_list_exports(const struct elf_file *file, symbol_vector *functions);

/* A GOT entry, or another pointer that the dynamic linker sets to a function. */
struct got_slot {
	uint64_t address;
	const char *name; /* NULL if the file's own IFUNC `resolver` chooses the function */
	uint64_t resolver;
	bool is_variable; /* it lies outside the GOT, so the program may change it */
};

typedef VECTOR(struct got_slot) got_slots;

/* Lists them by address. */
void symbol_list_slots(const struct elf_file *file, got_slots *slots);
