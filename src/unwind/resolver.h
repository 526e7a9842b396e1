/* Turns a raw sample into one of the model: unwinds its stack, adds the runtimes' frames, and
 * interns it. */
#pragma once

#include "model/stack_builder.h"
#include "symbols/kernel/kernel_symbolizer.h"
#include "unwind/raw_sample.h"
#include "unwind/tasks.h"

struct resolver {
	struct profile *profile;
	struct symbolizer_thread *names;
	struct kernel_symbolizer *kernel; /* NULL if the kernel is not sampled */
	struct tasks tasks;
	struct stack_builder stack;
	bool merges_generated; /* one location for each generated function, and one for all unnamed
				  code */
};

void resolver_init(struct resolver *resolver, struct profile *profile, bool samples_kernel);
/* The profile gets the last names of generated code, but none that the symbolizer thread still
 * owes. */
void resolver_deinit(struct resolver *resolver);

struct sample resolver_resolve(struct resolver *resolver, const struct raw_sample *raw);
/*
 * Does what it can of that work without changing the resolver, for the sample's `unwound`. Several
 * threads may call it at once, each with its own builder and list; see stack_builder_find().
 */
struct unwound_stack resolver_unwind_ahead(const struct resolver *resolver,
					   const struct raw_sample *raw,
					   struct stack_builder *builder, id_vector *locations);
/* For a thread that is waiting, whose stack is read from its memory. */
struct sample resolver_resolve_still(struct resolver *resolver, struct raw_sample raw);
/* One address of a process at that time; 0 if no code is there. */
location_id resolver_locate(struct resolver *resolver, int32_t pid, uint64_t address,
			    uint64_t time);
void resolver_visit_ids(struct resolver *resolver, const struct id_visitor *visitor);
