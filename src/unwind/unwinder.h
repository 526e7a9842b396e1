/* Unwinds the user part of one sample. */
#pragma once

#include "unwind/address_space.h"
#include "unwind/raw_sample.h"

/* A frame of generated code. */
struct generated_frame {
	uint64_t pc;
	bool is_return_address;
	bool may_have_native_caller; /* the top of the stack returns into a file */
	struct registers
		*registers; /* to be turned into the caller's; NULL if only a name is wanted */
	struct stack_copy *stack;
	id_vector *locations;  /* gets the frame's */
	uint64_t time;	       /* as of which its code is to be named */
	bool merges_functions; /* one location for each function will do */
};

enum generated_step {
	GENERATED_FOREIGN, /* a runtime did nothing, as the code is not its own */
	GENERATED_NAMED,   /* and the frame pointer is to be followed */
	GENERATED_STEPPED,
	GENERATED_CALLED_NATIVELY,
	GENERATED_UNREADABLE,
	GENERATED_LOST,
};

/* The process, as the unwinder sees it. */
struct unwind_subject {
	struct address_space *space;
	enum generated_step (*visit_generated)(void *context, struct generated_frame frame);
	void *context;
};

/* Appends the locations, innermost first, and returns why it could go no further. */
enum cut unwind_stack(struct unwind_subject subject, const struct raw_sample *sample,
		      id_vector *locations);
/*
 * The same for a whole stack whose every frame has been met before, and is unwound by rules alone.
 * False for any other. It changes nothing but `locations`, so several threads may call it at once.
 */
bool unwind_known_stack(const struct address_space *space, const struct raw_sample *sample,
			id_vector *locations);
/* The same for addresses that the kernel found by following frame pointers. */
enum cut unwind_callchain(struct unwind_subject subject, struct address_list frames,
			  id_vector *locations);
