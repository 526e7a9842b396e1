/*
 * Resolves the kernel pointers in a tracepoint's record to the functions and constant strings that
 * its format prints. They are looked up as the sample is taken, so that a recording stands alone.
 */
#pragma once

#include "base/map.h"
#include "model/payload.h"
#include "unwind/resolver.h"

/* All zeroes knows no strings. */
struct pointer_targets {
	struct map strings; /* by address */
	struct arena texts;
	struct buffer found;
};

void pointer_targets_deinit(struct pointer_targets *pointer_targets);
/* Takes the contents of tracefs's printk_formats. */
void pointer_targets_add_strings(struct pointer_targets *pointer_targets,
				 struct span printk_formats);
/* The payload of a sample whose event has that sample_type. It is valid until the next call. */
struct sample_payload pointer_targets_make_payload(struct pointer_targets *pointer_targets,
						   struct resolver *resolver,
						   const struct raw_sample *raw,
						   uint64_t sample_type);
