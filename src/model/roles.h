/*
 * Frame roles: whose code a function is, and what a wait inside it means. Views choose the caller
 * to blame, hide interpreter internals and find idle threads by roles, and know no function's name.
 *
 * A role belongs to a function of a module, so a location that is resymbolized has the roles of its
 * new functions. A profile keeps the roles that its recording had. Any other function is classified
 * when its role is first asked for, and the answer is kept too. So every source has roles:
 * an older recording, another tool's file, a live capture. The lists of names are the runtimes'.
 *
 * The enumerations' values are stored in recordings: add to them, never renumber.
 */
#pragma once

#include "model/profile.h"

/* Whose code a frame runs. Of two frames, the one with the higher value is the better to blame. */
enum frame_origin {
	ORIGIN_UNKNOWN, /* also of a pseudo-frame such as "[lock]" */
	ORIGIN_SCHEDULER,
	ORIGIN_KERNEL,
	ORIGIN_RUNTIME, /* the C, C++ and Rust libraries, a virtual machine, an interpreter */
	ORIGIN_STANDARD_LIBRARY, /* of a language that runs on such a runtime */
	ORIGIN_USER,		 /* the program, and the libraries that it chose */
	ORIGIN_COUNT,
};

/* What a thread that is blocked below a frame waits for. */
enum frame_wait {
	AWAITS_UNKNOWN,
	AWAITS_WORK,
	/* A lock or a timer, though the frames further in may be those of a wait for work. */
	AWAITS_RESOURCE,
	AWAITS_COUNT,
};

struct frame_role {
	uint8_t origin; /* enum frame_origin */
	uint8_t awaits; /* enum frame_wait */
	/* Such as the eval loop. A stack that has a script's frames hides these. */
	bool is_interpreter_internal;
};

/* What a runtime is told of a frame. A text that is unknown is "". */
struct frame_description {
	enum module_kind kind;
	const char *module_name; /* the last part of its path */
	const char *module_path;
	const char *function;
	const char *file; /* of its declaration, or else of its line */
	bool is_inlined;
	bool is_in_interpreter; /* its module's is_interpreter */
};

/* The role that a frame has unless a runtime knows better. runtimes/native/roles.c defines it. */
struct frame_role native_role(const struct frame_description *frame);

struct function_role {
	module_id module;
	string_id function;
	string_id file;
	uint16_t is_inlined;
	/* A module may prove to be an interpreter later. Its functions are then classified anew. */
	uint16_t is_in_interpreter;
	/* The key ends here. */
	struct frame_role role;
};

/* A cache of classified functions, which grows even through a const profile. */
struct role_table {
	INTERN_TABLE(struct function_role) functions;
};

void roles_destroy(struct role_table *roles);

/* `index` counts from the innermost inlined frame. An unsymbolized location has one frame. */
struct frame_role role_of_frame(const struct profile *profile, location_id id, uint32_t index);
/* The role of a location's outermost frame, the one that is not inlined. */
struct frame_role role_of_location(const struct profile *profile, location_id id);

/* Keeps a role that a recording has. It fills in `is_in_interpreter`. */
void roles_store(struct profile *profile, struct function_role entry);
/* Gives the frames of location `to` the roles that `source` already has for them. */
void roles_copy(struct profile *profile, location_id to, const struct profile *source,
		location_id from);

/* For each stack, whether it has a script's frame. NULL if the profile has no interpreter. */
bool *roles_find_scripted_stacks(const struct profile *profile);
