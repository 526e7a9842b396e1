/*
 * Parses a perf.data's HEADER_TRACING_DATA: its copy of tracefs's event formats and printk formats.
 */
#pragma once

#include "formats/perf_data/metadata.h"

/* Gives each tracepoint among the events its format. Those that damage hides get none. */
void tracing_data_read(struct perf_metadata *metadata, struct cursor data);
