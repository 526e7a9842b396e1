/* Reads CTF traces into the model. */
#pragma once

#include "formats/import.h"
#include "recording/recorded_trace.h"

/* The input's name is the folder. Times are those of the trace's own clock, without its offset. */
MUST_CHECK struct error *ctf_import(const struct import *import);
/* The profile is that of the recording which held the trace. */
MUST_CHECK struct error *ctf_import_stored(const struct import *import,
					   const struct recorded_trace *trace);
