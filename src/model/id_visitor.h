/*
 * The visitor by which the garbage collector (model/collector.h) reaches the ids of a profile
 * that are held outside it, and renumbers them. A holder visits each of its ids exactly once.
 */
#pragma once

#include "base/map.h"
#include "model/profile.h"

struct id_visitor {
	void (*string)(void *context, string_id *id);
	void (*module)(void *context, module_id *id);
	void (*location)(void *context, location_id *id);
	void (*stack)(void *context, stack_id *id);
	void (*thread)(void *context, thread_id *id);
	void (*labels)(void *context, label_set_id *id);
	void *context;
};

static inline void sample_visit_ids(struct sample *sample, const struct id_visitor *visitor)
{
	visitor->stack(visitor->context, &sample->stack);
	visitor->thread(visitor->context, &sample->thread);
	visitor->labels(visitor->context, &sample->labels);
}

/* For a map whose values are location ids. */
static inline void visit_location_map(const struct id_visitor *visitor, struct map *locations)
{
	map_each(entry, locations) {
		location_id id = (location_id)(uintptr_t)entry->value;

		visitor->location(visitor->context, &id);
		entry->value = (void *)(uintptr_t)id;
	}
}
