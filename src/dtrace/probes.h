/* Matches probe descriptions against what the providers offer. */
#pragma once

#include "dtrace/script.h"

/* Gives each clause its probes. */
void d_match_probes(struct d_script *script);
