/*
 * A tracepoint's record may point at a kernel function or a constant string, which its format then
 * prints by name. They are looked up as the sample is taken, so that a recording stands alone.
 */
#pragma once

#include "base/map.h"
#include "model/payload.h"
#include "unwind/resolver.h"

/* All zeroes knows no strings. */
struct pointees {
	struct map strings; /* by address */
	struct arena texts;
	struct buffer found;
};

void pointees_deinit(struct pointees *pointees);
/* Takes the contents of tracefs's printk_formats. */
void pointees_add_strings(struct pointees *pointees, struct span printk_formats);
/* What a sample of an event with that sample_type holds. It is valid until the next call. */
struct sample_payload pointees_make_payload(struct pointees *pointees, struct resolver *resolver,
					    const struct raw_sample *raw, uint64_t sample_type);
