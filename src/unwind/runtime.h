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
	uint64_t hurried_at; /* when a runtime last read memory that soon changes */
	VECTOR(struct runtime *) all;
	size_t unknown_count; /* of the files that were reported as unknown versions */
};

/* One runtime in one process. Each kind's state begins with this. */
struct runtime {
	const struct runtime_kind *kind;
	struct runtime_services *services;
	int32_t pid;
	uint32_t index; /* in services->all */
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
	/*
	 * Describes a frame by that table, in place of CFI. False if the table has no frame there.
	 */
	bool (*describe_frame)(const void *table, uint64_t address, struct frame_layout *frame);
	/* Unwinds a frame to which describe_frame() gave a kind from UNWIND_RUNTIME on. */
	enum unwind_step (*leave_frame)(struct unwind_state *state, const struct unwind_rule *rule,
					bool is_innermost);
	/* The calling convention, for probes. NULL if the file is not the runtime's. */
	const struct convention *(*find_convention)(const struct elf_file *file);

	/* Finding the runtime in a process. */

	const char *marker; /* a symbol that only this runtime defines */
	/*
	 * The usual start of that file's name, after any "lib". Such a file is loaded as soon as it
	 * is mapped.
	 */
	const char *usual_file;
	/* `mapping` is that file's code. Returns NULL, with a warning, for an unknown version. */
	struct runtime *(*create)(struct runtime common, const struct mapping *mapping);
	/*
	 * In place of those three: called for every process with generated code, even a recorded
	 * one.
	 */
	struct runtime *(*create_for_generated_code)(struct runtime common, struct mapper mapper);
	/*
	 * For such a runtime: whether a mapped file is a log of generated code, for use_code_log().
	 */
	bool (*is_code_log)(const char *path);

	/* Operations on an instance. */

	void (*destroy)(struct runtime *runtime);
	/* Visits every id that it keeps; see model/collector.h. Every instance needs it. */
	void (*visit_ids)(struct runtime *runtime, const struct id_visitor *visitor);
	/* `fd` is borrowed, and is -1 if the file is not local. */
	void (*use_code_log)(struct runtime *runtime, int fd, struct mapper mapper,
			     const struct mapped_range *range);
	/* Called before each round of samples. */
	void (*watch)(struct runtime *runtime);
	/* Symbolizes and unwinds a frame of generated code, if that code is the runtime's own. */
	enum generated_step (*step)(struct runtime *runtime, const struct raw_sample *raw,
				    struct generated_frame frame);
	/* Adds frames that are not on the native stack. */
	void (*complete)(struct runtime *runtime, struct runtime_sample *sample);
	/* Called about twice a second, to resymbolize code that had no name when it was sampled. */
	void (*catch_up)(struct runtime *runtime);
};

/* runtimes/list.c defines these. */
extern const struct runtime_kind *const runtime_kinds[];
extern const size_t runtime_kind_count;

/* The descriptor of a map that the runtime's BPF code declares; -1 if BPF is not loaded. */
int runtime_find_map(const struct runtime *runtime, const char *name);
/* Warns once that the file at `path` is `version`, and none of the `known` ones. */
void runtime_warn_unknown(struct runtime_services *services, const char *path, const char *version,
			  const char *known);
/*
 * Warns once that a language's frames are missing, because a read failed with the errno `number`.
 */
void runtime_warn_refusal(struct profile *profile, const char *language, int number);
/* Why this user may not read a process's memory, and the fix. The caller frees it. */
char *runtime_explain_refusal(int number);
