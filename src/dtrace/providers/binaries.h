/*
 * The executable and shared libraries of a traced process, and their functions, for pid and USDT.
 */
#pragma once

#include "arch/operands.h"
#include <sys/types.h>

#include "dtrace/script.h"
#include "symbols/dwarf/cfi_table.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/elf/usdt_notes.h"
#include "symbols/module_symbolizer.h"

struct d_binary {
	const char *path;
	const char *name; /* the base name of `path` */
	int fd;
	dev_t device;
	ino_t inode;
	struct elf_file *file;	     /* NULL if it is no program for this machine */
	struct elf_file *debug_file; /* NULL if it has none, or before its functions are read */
	/* Zeroes until the first d_source_at(). From then on it owns `file`. */
	struct module_symbolizer source_lines;
	struct cfi_table cfi;
	symbol_vector functions; /* by address, and the best known name first */
	symbol_vector exports;
	got_slots slots;
	usdt_notes marks;
	int32_t pid;
	bool is_program;
	bool has_functions;
	bool has_exports;
	bool has_slots;
	const struct convention *convention;
};

/*
 * Adds the binaries that the process has mapped since the last call. A command that Sonde is about
 * to start has those that the dynamic linker will give it.
 */
void d_find_binaries(struct d_script *script, int32_t pid);
/* The script takes over both, which may be NULL and -1. */
struct d_binary *d_adopt_binary(struct d_script *script, struct elf_file *file, const char *path,
				int fd);
/* By its name, its name up to any dot, or a.out for the program. */
bool d_binary_matches(const struct d_binary *binary, const char *pattern);

const symbol_vector *d_functions_of(struct d_binary *binary);
/* NULL if it is in none. */
const struct symbol *d_function_at(struct d_binary *binary, uint64_t address);
/* The same, or else the range of the FDE there, with no name; else its size is 0. */
struct symbol d_code_at(struct d_binary *binary, uint64_t address);
const symbol_vector *d_exports_of(struct d_binary *binary);
const got_slots *d_slots_of(struct d_binary *binary);
bool d_is_in_plt(const struct d_binary *binary, uint64_t address);
/* "FILE:LINE", or NULL if there is no debug data. */
const char *d_source_at(struct d_script *script, struct d_binary *binary, uint64_t address);
/* The file offset of a link-time address; 0 if the file does not hold it. */
uint64_t d_file_offset(const struct d_binary *binary, uint64_t address);
