/* Names the code addresses in a trace, by its own events about what was loaded where. */
#pragma once

#include "formats/ctf/stream.h"
#include "model/profile.h"
#include "symbols/files/debug_files.h"

struct address_names;

struct address_names *address_names_create(struct debug_search search);
void address_names_destroy(struct address_names *names);

/* Give it every event, in order. */
void address_names_follow(struct address_names *names, const struct ctf_event *event);
/* For a value of the last event, as "main+0x1f"; or NULL. Valid until the next call. */
const char *address_names_find(void *context, const struct ctf_value *value);
/* The same as a location, with its source line. One that cannot be named shows its address. */
location_id address_names_locate(struct address_names *names, uint64_t address,
				 bool is_return_address, struct profile *profile);
/* Says which files it could not use. */
void address_names_report(const struct address_names *names);
