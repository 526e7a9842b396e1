/* Matches probe descriptions against what the providers offer. */
#pragma once

#include "dtrace/script.h"

/* Gives each clause its probes. */
void d_match_probes(struct d_script *script);
/* While the script runs: adds the probes in libraries that its processes have loaded since. */
void d_match_new_libraries(struct d_script *script);
/* Prints the matched probes into the script's `listing`. */
void d_list_probes(struct d_script *script);
/* Once the clauses are checked, lets each provider choose where its probes attach. */
void d_choose_hooks(struct d_script *script);
