/* Formats stacks and code addresses as DTrace prints them, module`function+0x1f, with a cache. */
#pragma once

#include "dtrace/run/ustack_capture.h"
#include "model/collector.h"

struct d_symbolizer;

/* Stacks and locations are those of `profile`, which gains the kernel's as they are needed. */
struct d_symbolizer *d_symbolizer_create(struct profile *profile, bool writes_json);
void d_symbolizer_destroy(struct d_symbolizer *symbolizer);

/* Now and then, garbage-collects every stack and location but those that `list_roots` visits. */
void d_symbolizer_collect(struct d_symbolizer *symbolizer, root_lister list_roots, void *context);

/* The text is printable, lasts until the next collection, and has a line for each frame. */
const char *d_name_kernel_stack(struct d_symbolizer *symbolizer, const uint64_t *frames,
				size_t count);
const char *d_name_user_stack(struct d_symbolizer *symbolizer, struct d_user_stack stack,
			      const struct d_type *type);
const char *d_name_kernel_address(struct d_symbolizer *symbolizer, uint64_t address,
				  enum d_form form);
const char *d_name_user_address(struct d_symbolizer *symbolizer, uint64_t address,
				location_id location, enum d_form form);
