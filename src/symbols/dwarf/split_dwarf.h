/* Finds the split unit of a skeleton unit, in a .dwo file or in the binary's .dwp package. */
#pragma once

#include "symbols/dwarf/dwarf_view.h"
#include "symbols/files/debug_files.h"

struct split_unit {
	Dwarf_Die die;
	struct dwarf_view view; /* with the skeleton's parts of .debug_addr and .debug_ranges */
	struct elf_file *file;	/* NULL if it lies in the package */
	uint64_t id;
	uint64_t base_address; /* the skeleton's DW_AT_low_pc */
};

/* The split DWARF of one binary. The caller fills in the first four members, which are borrowed. */
struct split_dwarf {
	struct debug_search search;
	const char *path;	     /* of the binary, as its process saw it */
	const struct elf_file *file; /* that has the skeletons */
	const struct dwarf_sections *sections;
	bool has_sought_package;
	struct elf_file *package;
};

void split_dwarf_deinit(struct split_dwarf *split);

/* Also true if it has a copy of its inlined calls, for which libdw takes it for the split unit. */
bool is_skeleton(Dwarf_Die *unit);

/* NULL on failure; `reason` then gets a clause such as "/src/a.dwo is missing". */
struct split_unit *split_unit_create(struct split_dwarf *split, Dwarf_Die *skeleton,
				     struct buffer *reason);
void split_unit_destroy(struct split_unit *unit);
/* False once a new build has overwritten its file in place. */
bool split_unit_is_intact(struct split_unit *unit);
