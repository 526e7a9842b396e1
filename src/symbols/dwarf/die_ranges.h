/* The address ranges that a DIE covers, also in split DWARF. */
#pragma once

#include "symbols/dwarf/split_dwarf.h"

struct die_range {
	uint64_t start;
	uint64_t end;
	Dwarf_Die die;
};

typedef VECTOR(struct die_range) die_ranges;

/* `split` is the unit of `die` if that is a split one, or else NULL. False at damage. */
bool die_ranges_append(die_ranges *ranges, Dwarf_Die *die, const struct split_unit *split);
