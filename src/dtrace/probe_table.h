/*
 * A program's probe table, by which it finds the clauses and names of the probe that fired. There
 * is one slot for each probe, or for each uprobe address of a probe.
 */
#pragma once

#include "dtrace/script.h"

/* Gives the probe its slots in the program's table. Returns false if there are too few left. */
bool d_place_probe(struct d_script *script, struct d_program *program, struct d_probe *probe);
/* The offset of the struct d_tail_call_step in a uprobe's entry. */
uint32_t d_step_offset(const struct d_script *script);
uint32_t d_entry_size(const struct d_script *script, const struct d_program *program);
/* `memory` is the script's, or a copy of its start. */
void d_write_probe_entries(const struct d_script *script, const struct d_probe *probe,
			   char *memory);
