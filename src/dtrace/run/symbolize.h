/* Names for stacks and addresses, as DTrace spells them. User stacks come from Sonde's unwinder. */
#pragma once

#include "dtrace/run/loader.h"
#include "model/collector.h"

struct d_symbolizer;

/* A user stack, which belongs to the latest firing of its thread before `time`. */
struct d_user_stack {
	uint64_t time;
	int32_t tid;
	uint32_t cpu;
	uint32_t context;
	stack_id id;
	bool is_cut;
	bool was_taken;
};

struct d_stack_sink {
	void (*accept)(void *context, struct d_user_stack stack);
	/* The mappings are about to change as they did at `time`, so earlier addresses must be
	 * located now. */
	void (*catch_up)(void *context, uint64_t time);
	void *context;
};

/* If the script reads user code, it follows the mappings of each process that a clause can see. */
MUST_CHECK struct error *d_symbolizer_create(const struct d_loader *loader,
					     struct d_stack_sink sink, struct d_symbolizer **names);
void d_symbolizer_destroy(struct d_symbolizer *names);

/* Waits until `wake_fd` is readable or `deadline` passes, and takes the stacks that have come. */
void d_symbolizer_step(struct d_symbolizer *names, int wake_fd, uint64_t deadline);
/* Whether all that has been seen has its name. Large files take seconds. */
bool d_symbolizer_await(struct d_symbolizer *names, uint64_t timeout);
/* Call it while the process lives. The result is for d_name_user_address(). */
location_id d_locate_user_address(struct d_symbolizer *names, int32_t pid, uint64_t address,
				  uint64_t time);
/* Now and then, forgets every stack and location but those that `list_roots` shows. */
void d_symbolizer_collect(struct d_symbolizer *names, root_lister list_roots, void *context);
/* Says what the stacks have lacked. */
void d_symbolizer_report(struct d_symbolizer *names);

/* The text is printable, lasts until the next collection, and has a line for each frame. */
const char *d_name_kernel_stack(struct d_symbolizer *names, const uint64_t *frames, size_t count);
const char *d_name_user_stack(struct d_symbolizer *names, struct d_user_stack stack,
			      const struct d_type *type);
const char *d_name_kernel_address(struct d_symbolizer *names, uint64_t address, enum d_form form);
const char *d_name_user_address(struct d_symbolizer *names, uint64_t address, location_id location,
				enum d_form form);
