/*
 * A language runtime in one process: what it adds to the stacks that the walker finds. Each kind is
 * one table of operations. A runtime's memory is untrusted, and changes while it is read.
 */
#pragma once

#include "capture/sampler.h"
#include "model/language.h"
#include "unwind/address_space.h"
#include "unwind/unwinder.h"

#define RUNTIME_NAME_SIZE 64
#define RUNTIME_KIND_LIMIT 8

/* What all runtimes share. */
struct runtime_services {
	struct profile *profile;
	struct sampler *sampler; /* NULL without BPF */
	struct remote_memory memory;
	uint64_t hurried_at; /* when one last had to read memory that does not keep */
	VECTOR(struct runtime *) all;
	size_t unknown_count; /* of the files whose version has been noted as unknown */
};

/* Each kind's state begins with this. */
struct runtime {
	const struct runtime_kind *kind;
	struct runtime_services *services;
	int32_t pid;
};

/* A walked sample, for a runtime to complete. */
struct runtime_sample {
	const struct raw_sample *raw;
	id_vector *locations; /* innermost first */
	size_t first_user;    /* those before it are the kernel's */
	enum cut cut;
	bool holds_gil;
	char thread_name[RUNTIME_NAME_SIZE]; /* "" to leave it as it is */
};

/* The last three may be NULL. */
struct runtime_kind {
	struct language language;
	const char
		*usual_file; /* part of the name; such a file is examined as soon as it is mapped */
	const char *marker;  /* a symbol that only this runtime defines */
	/* `mapping` is the file's code. Returns NULL, with a note, for a version that it does not
	 * know. */
	struct runtime *(*create)(struct runtime common, const struct mapping *mapping);
	void (*destroy)(struct runtime *runtime);
	/* Shows every id that it keeps; see model/collector.h. */
	void (*visit_ids)(struct runtime *runtime, const struct id_visitor *visitor);
	/* Called before each round of samples. */
	void (*watch)(struct runtime *runtime);
	/* Takes over the walk for a frame of generated code, if that is its own. */
	enum generated_step (*step)(struct runtime *runtime, const struct raw_sample *raw,
				    struct generated_frame frame);
	/* Adds frames that are not on the machine's stack. */
	void (*complete)(struct runtime *runtime, struct runtime_sample *sample);
};

/* runtimes/list.c defines these. */
extern const struct runtime_kind *const runtime_kinds[];
extern const size_t runtime_kind_count;

/* Notes once that the file at `path` is `version`, and none of the `known` ones. */
void runtime_note_unknown(struct runtime_services *services, const char *path, const char *version,
			  const char *known);
/* Notes once that a kind of frame is missing, because reading memory failed with `number`. */
void runtime_note_refusal(struct profile *profile, const char *language, int number);
/* Why this user may not read a process's memory, and the fix. The caller frees it. */
char *runtime_explain_refusal(int number);
