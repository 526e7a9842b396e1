/* Matches probe descriptions against what the providers offer. */
#pragma once

#include "dtrace/script.h"

/* Gives each clause its probes. */
void d_match_probes(struct d_script *script);
/* While the script runs: adds to its probes those in libraries that its processes have loaded. */
void d_match_new_libraries(struct d_script *script);
/* Into the script's listing. */
void d_list_probes(struct d_script *script);
/* Once the clauses are checked, lets each provider choose how to serve its probes. */
void d_choose_hooks(struct d_script *script);
