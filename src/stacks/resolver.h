/* Raw sample in, interned stack out. */
#pragma once

#include "stacks/kernel_names.h"
#include "stacks/raw_sample.h"
#include "stacks/tasks.h"

struct resolver {
	struct profile *profile;
	struct name_worker *names;
	struct kernel_names *kernel; /* NULL if the kernel is not sampled */
	struct tasks tasks;
	id_vector locations; /* of the sample in hand, innermost first */
	id_vector previous;  /* the previous sample's stack at each depth, outermost first */
};

void resolver_init(struct resolver *resolver, struct profile *profile, bool samples_kernel);
/* The profile gets the last names of generated code, but none that the name worker still owes. */
void resolver_deinit(struct resolver *resolver);

struct sample resolver_resolve(struct resolver *resolver, const struct raw_sample *raw);
