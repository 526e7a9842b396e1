/* Unwinds the user part of one sample. */
#pragma once

#include "stacks/address_space.h"
#include "stacks/raw_sample.h"

/* The process, as the walker sees it. */
struct walk_subject {
	struct address_space *space;
	/* Gives the location of an address in generated code. */
	location_id (*locate_generated)(void *context, uint64_t address);
	void *context;
};

/* Appends the locations, innermost first, and returns why it could go no further. */
enum cut walk_stack(struct walk_subject subject, const struct raw_sample *sample,
		    id_vector *locations);
/* The same for addresses that the kernel found by following frame pointers. */
enum cut walk_addresses(struct walk_subject subject, struct address_list frames,
			id_vector *locations);
