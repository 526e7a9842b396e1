/* Reads pprof's profile.proto. Each sample type becomes an event. */
#pragma once

#include "formats/import.h"

/* The byte that starts each entry of the profile's string_table. */
#define PPROF_STRING_TAG 0x32

bool pprof_detect(struct span start);
MUST_CHECK struct error *pprof_read(const struct import *import);
