/* Reads pprof's profile.proto. Each kind of value in it becomes an event. */
#pragma once

#include "formats/import.h"

bool pprof_claims(struct span start);
MUST_CHECK struct error *pprof_read(const struct import *import);
