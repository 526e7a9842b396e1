/*
 * The table that each folder of runtimes/ fills in: how a language runtime takes part in launching,
 * unwinding and symbolizing. runtimes/bpf_hooks.h has the BPF side. A runtime's memory is
 * untrusted, and changes while it is read.
 */
#pragma once

#include "arch/operands.h"
#include "model/language.h"
#include "unwind/address_space.h"
#include "unwind/unwind_state.h"

#define RUNTIME_NAME_SIZE 64
#define RUNTIME_KIND_LIMIT 16

/* The BPF maps of the loaded programs. All zeroes if there is no BPF. */
struct runtime_maps {
	int (*find)(const void *context, const char *name);
	const void *context;
};

/* What all runtimes share. */
struct runtime_services {
	struct profile *profile;
	struct runtime_maps maps;
	struct remote_memory memory; /* for one sample at a time, through `page_cache` */
	struct remote_page_cache page_cache;
	uint64_t hurried_at; /* when one last had to read memory that does not keep */
	VECTOR(struct runtime *) all;
	size_t unknown_count; /* of the files whose version has been noted as unknown */
};

/* One runtime in one process. Each kind's state begins with this. */
struct runtime {
	const struct runtime_kind *kind;
	struct runtime_services *services;
	int32_t pid;
	uint32_t place; /* in services->all */
};

/* An unwound sample, for a runtime to complete. */
struct runtime_sample {
	const struct raw_sample *raw;
	id_vector *locations; /* innermost first */
	size_t first_user;    /* those before it are the kernel's */
	enum cut cut;
	bool holds_interpreter_lock;
	char thread_name[RUNTIME_NAME_SIZE]; /* "" to leave it as it is */
};

/* A runtime sets only the members that it needs. One that creates instances also destroys them. */
struct runtime_kind {
	struct language language;

	/* Launching. */

	/*
	 * Returns the command to run for sampling, in `arena`, or else `command`. `program` is the
	 * path of its first word, or NULL.
	 */
	char **(*adjust_command)(char **command, const char *program, struct arena *arena);

	/* Code that was compiled ahead of time. These need no process. */

	struct function_table_reader function_table;
	/* By that table, in place of the file's CFI. False if the table has no frame there. */
	bool (*describe_frame)(const void *table, uint64_t address, struct frame_layout *frame);
	/* Moves to the caller of a frame that it has given a kind from UNWIND_RUNTIME on. */
	enum unwind_step (*leave_frame)(struct unwind_state *state, const struct unwind_rule *rule,
					bool is_innermost);
	/* For probes on the file's functions. NULL if the file is not the runtime's. */
	const struct convention *(*find_convention)(const struct elf_file *file);

	/* Finding the runtime in a process. */

	const char *marker; /* a symbol that only this runtime defines */
	/* How the name of a file with that symbol starts, after any "lib". It is examined when
	 * mapped. */
	const char *usual_file;
	/* `mapping` is that file's code. Returns NULL, with a warning, for an unknown version. */
	struct runtime *(*create)(struct runtime common, const struct mapping *mapping);
	/* In place of those three: for every process with generated code, even a recorded one. */
	struct runtime *(*create_for_generated_code)(struct runtime common, struct mapper mapper);
	/* With that: whether a mapped file is a log of generated code, for use_code_log(). */
	bool (*is_code_log)(const char *path);

	/* An instance. */

	void (*destroy)(struct runtime *runtime);
	/* Visits every id that it keeps; see model/collector.h. Every instance needs it. */
	void (*visit_ids)(struct runtime *runtime, const struct id_visitor *visitor);
	/* `fd` is borrowed, and is -1 if the file is not local. */
	void (*use_code_log)(struct runtime *runtime, int fd, struct mapper mapper,
			     const struct mapped_range *range);
	/* Called before each round of samples. */
	void (*watch)(struct runtime *runtime);
	/* Names and unwinds a frame of generated code, if that is its own. */
	enum generated_step (*step)(struct runtime *runtime, const struct raw_sample *raw,
				    struct generated_frame frame);
	/* Adds frames that are not on the native stack. */
	void (*complete)(struct runtime *runtime, struct runtime_sample *sample);
	/* Called about twice a second, to name code that had no name yet when it was sampled. */
	void (*catch_up)(struct runtime *runtime);
};

/* runtimes/list.c defines these. */
extern const struct runtime_kind *const runtime_kinds[];
extern const size_t runtime_kind_count;

/* The descriptor of a map that the runtime's BPF code declares; -1 if that is not loaded. */
int runtime_find_map(const struct runtime *runtime, const char *name);
/* Warns once that the file at `path` is `version`, and none of the `known` ones. */
void runtime_warn_unknown(struct runtime_services *services, const char *path, const char *version,
			  const char *known);
/* Warns once that a kind of frame is missing, because reading memory failed with `number`. */
void runtime_warn_refusal(struct profile *profile, const char *language, int number);
/* Why this user may not read a process's memory, and the fix. The caller frees it. */
char *runtime_explain_refusal(int number);
