/* A program's table has an entry for each of its probes, or for each point of one. */
#pragma once

#include "dtrace/script.h"

/* Gives the probe its slots in the program. Returns false if there are too few left. */
bool d_place_probe(struct d_script *script, struct d_program *program, struct d_probe *probe);
/* Of the struct d_step in a point's entry. */
uint32_t d_step_offset(const struct d_script *script);
uint32_t d_entry_size(const struct d_script *script, const struct d_program *program);
/* `memory` is the script's, or a copy of its start. */
void d_write_probe_entries(const struct d_script *script, const struct d_probe *probe,
			   char *memory);
