/*
 * Turns a raw sample into the model's: unwinds its stack, adds the runtimes' frames, and interns
 * it.
 */
#pragma once

#include "model/stack_builder.h"
#include "symbols/kernel/kernel_symbolizer.h"
#include "unwind/raw_sample.h"
#include "unwind/tasks.h"

struct resolver {
	struct profile *profile;
	struct symbolizer_thread *symbolizer;
	struct kernel_symbolizer *kernel; /* NULL if the kernel is not sampled */
	struct tasks tasks;
	struct stack_builder stack;
	/* One location for each generated function, and one for all unnamed code. */
	bool merges_generated;
};

void resolver_init(struct resolver *resolver, struct profile *profile, bool samples_kernel);
/*
 * Generated code is symbolized one last time. Requests pending in the symbolizer thread are
 * dropped.
 */
void resolver_deinit(struct resolver *resolver);

struct sample resolver_resolve(struct resolver *resolver, const struct raw_sample *raw);
/*
 * Unwinds what it can without changing the resolver; the result is for the sample's `unwound`.
 * Several threads may call it at once, each with its own builder and list; see
 * stack_builder_find().
 */
struct unwound_stack resolver_unwind_ahead(const struct resolver *resolver,
					   const struct raw_sample *raw,
					   struct stack_builder *builder, id_vector *locations);
/* For a blocked thread, whose stack is read from its memory. */
struct sample resolver_resolve_blocked(struct resolver *resolver, struct raw_sample raw);
/* The location of one address in a process at `time`; 0 if no code is there. */
location_id resolver_locate(struct resolver *resolver, int32_t pid, uint64_t address,
			    uint64_t time);
void resolver_visit_ids(struct resolver *resolver, const struct id_visitor *visitor);
