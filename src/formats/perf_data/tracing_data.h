/* The copy of tracefs's descriptions that a perf.data with tracepoints holds. */
#pragma once

#include "formats/perf_data/metadata.h"

/* Gives each tracepoint among the events its format. Those that damage hides get none. */
void tracing_data_read(struct perf_metadata *metadata, struct cursor data);
