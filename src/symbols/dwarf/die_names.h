/* The qualified name and the declaration of a function, from its DWARF DIE. */
#pragma once

#include "base/map.h"
#include "symbols/dwarf/line_table.h"

/* Caches for one file's DWARF. All zeroes is empty. Keys are the addresses of DIEs. */
struct die_names {
	struct map scopes;	/* a DIE to what its children's names start with */
	struct map copies;	/* an abstract instance to the address of out-of-line code */
	struct map owners;	/* the address of code to its function's DIE */
	struct map landmarks;	/* a DIE to some of its children, evenly spaced */
	struct map file_tables; /* a unit to its line_table, without the rows */
	struct arena text;
};

void die_names_deinit(struct die_names *names);

/* Call it for each subprogram of a unit, before describing the calls that are inlined there. */
void die_names_add_code(struct die_names *names, Dwarf_Die *subprogram, uint64_t start);

/*
 * Sets all of `name` but its file and line, for a subprogram or an inlined call. `lines` is the
 * table of the DIE's own unit. The text lives in `arena`, in `names` or in the file.
 */
void die_names_describe(struct die_names *names, Dwarf_Die *die, const struct line_table *lines,
			struct arena *arena, struct symbolized_frame *name);

/*
 * Whether two C++ names have the same scopes and last part. What is in brackets does not count,
 * since the compiler and the demangler spell types differently.
 */
bool cpp_names_agree(const char *a, const char *b);

/* A relative path with the unit's DW_AT_comp_dir in front, if that is absolute. It takes NULL. */
const char *unit_whole_path(Dwarf_Die *unit, const char *path, struct arena *arena);
