/* Symbolizes a trace's code addresses, by its own events about which binary was loaded where. */
#pragma once

#include "formats/ctf/stream.h"
#include "model/profile.h"
#include "symbols/files/debug_files.h"

struct ctf_symbolizer;

/* The modules and locations go into `profile`. */
struct ctf_symbolizer *ctf_symbolizer_create(struct profile *profile, struct debug_search search);
void ctf_symbolizer_destroy(struct ctf_symbolizer *symbolizer);

/* Give it every event, in order. */
void ctf_symbolizer_follow(struct ctf_symbolizer *symbolizer, const struct ctf_event *event);
/* For a value of the last event, as "main+0x1f"; or NULL. Valid until the next call. */
const char *ctf_symbolizer_find(void *context, const struct ctf_value *value);
/* The same as a location, with its source line. One that cannot be named shows its address. */
location_id ctf_symbolizer_locate(struct ctf_symbolizer *symbolizer, uint64_t address,
				  bool is_return_address);
/* Says which files it could not use. */
void ctf_symbolizer_report(const struct ctf_symbolizer *symbolizer);
