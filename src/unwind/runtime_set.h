/* The runtimes of one process. All zeroes has none. */
#pragma once

#include "unwind/runtime.h"

struct runtime_set {
	struct runtime *each[RUNTIME_KIND_LIMIT];
	bool was_tried[RUNTIME_KIND_LIMIT];
};

void runtime_set_deinit(struct runtime_set *set);

bool runtime_set_is_empty(const struct runtime_set *set);
/* Whether a file of this name should be loaded before any sample lands in it. */
bool runtime_is_likely(const char *path);
/* Looks among the binaries that were loaded since the last call. */
void runtime_set_discover(struct runtime_set *set, struct runtime_services *services, int32_t pid,
			  struct address_space *space);
enum generated_step runtime_set_step(const struct runtime_set *set, const struct raw_sample *raw,
				     struct generated_frame frame);
void runtime_set_complete(const struct runtime_set *set, struct runtime_sample *sample);
void runtime_services_watch(const struct runtime_services *services);
void runtime_services_visit_ids(const struct runtime_services *services,
				const struct id_visitor *visitor);
