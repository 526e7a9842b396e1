/* The runtimes of one process, and the calls that ask every runtime in the list. */
#pragma once

#include "unwind/runtime.h"

/* All zeroes has none. */
struct runtime_set {
	struct runtime *each[RUNTIME_KIND_LIMIT]; /* in the order of the list */
	bool was_tried[RUNTIME_KIND_LIMIT];
	bool has_generated_code;
	bool completes_samples; /* one of them has complete() */
};

void runtime_set_deinit(struct runtime_set *set);

/* Looks for runtimes among the binaries that were loaded since the last call. */
void runtime_set_discover(struct runtime_set *set, struct runtime_services *services, int32_t pid,
			  struct address_space *space);
/* Creates the runtimes that serve any process with generated code. */
void runtime_set_expect_generated_code(struct runtime_set *set, struct runtime_services *services,
				       int32_t pid, struct mapper mapper);

/* Each of these calls the operation of that name in struct runtime_kind. */
void runtime_set_use_code_log(const struct runtime_set *set, const struct binary *log,
			      struct mapper mapper, const struct mapped_range *range);
enum generated_step runtime_set_step(const struct runtime_set *set, const struct raw_sample *raw,
				     struct generated_frame frame);
void runtime_set_complete(const struct runtime_set *set, struct runtime_sample *sample);
void runtime_set_catch_up(const struct runtime_set *set);
void runtime_services_watch(const struct runtime_services *services);
void runtime_services_visit_ids(const struct runtime_services *services,
				const struct id_visitor *visitor);
char **runtime_adjust_command(char **command, const char *program, struct arena *arena);
bool runtime_is_code_log(const char *path);

/* Whether a file of this name should be loaded before any sample lands in it. */
bool runtime_is_likely(const char *path);
/* Whether a BPF map of this name is a runtime's. */
bool runtime_owns_map(const char *name);
/* The file's calling convention: C's, unless a runtime has compiled the file. */
const struct convention *runtime_convention_of(const struct elf_file *file);
