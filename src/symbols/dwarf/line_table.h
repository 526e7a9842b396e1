/* One compilation unit's DWARF line table: the source file and line for each address. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/symbolized_frame.h"

struct line_row {
	uint64_t address; /* it reaches to the next row */
	uint32_t line;
	uint32_t file;
};

struct line_table {
	VECTOR(struct line_row) rows;
	text_vector files;
	struct arena paths;
};

/* The table is empty if the unit has no line program, or a damaged one; false for the latter. */
bool line_table_init(struct line_table *table, Dwarf_Die *unit);
void line_table_deinit(struct line_table *table);

/* The file and the line; zeroes if the address has none. */
struct symbolized_frame line_table_find(const struct line_table *table, uint64_t address);
/* For a DW_AT_call_file. NULL if there is no such file. */
const char *line_table_file(const struct line_table *table, uint64_t index);

/* Whether the unit's line program, in `section`, lists a file with this checksum (DWARF 5). */
bool line_program_lists_md5(struct span section, Dwarf_Die *unit, const uint8_t md5[MD5_SIZE]);
