/* Makes references into a DWARF 5 supplementary file (`dwz -5`) readable for libdw. */
#pragma once

#include "symbols/dwarf/dwarf_view.h"

/* The rewritten sections. All zeroes is empty. */
struct dwarf_sup_copy {
	struct buffer info;
	struct buffer abbrev;
};

/* Points `sections` to copies in which the references have GNU's form. False at damage. */
bool dwarf_sup_rewrite(struct dwarf_sup_copy *copy, struct dwarf_sections *sections);
void dwarf_sup_copy_deinit(struct dwarf_sup_copy *copy);
