/*
 * A mapped ELF file, with its unwind tables and its cache of unwind rules. The file is parsed only
 * when a sample first lands in it. binary_cache.h finds the binary for a mapping.
 */
#pragma once

#include "base/map.h"
#include "symbols/symbolizer_thread.h"
#include "unwind/mapped_file.h"
#include "unwind/unwind_rule.h"

#define BINARY_KEY_COUNT 8

/* Where the mappings come from. All zeroes is the running kernel. */
struct origin {
	bool is_recorded; /* from a file, so their pids mean nothing on this machine */
	bool is_this_machine;
	bool merges_functions; /* one location for each function will do, and nothing is unwound */
	int root;	       /* --symfs, or OWN_ROOT */
};

struct binaries {
	struct origin origin;
	struct profile *profile;
	struct symbolizer_thread *symbolizer;
	/* The time and task of the current sample or record; the caller sets these. */
	uint64_t now;
	struct mapper task;
	/* The rest is private. */
	uint64_t lookups;     /* in unwind tables */
	uint64_t copied_size; /* bytes of new files that are held as copies */
	struct map by_key;
	VECTOR(struct binary *) all;
};

struct binary {
	struct binaries *owner;
	char *path;		   /* "" if unknown */
	char *build_id;		   /* as its mapping gave it; or "" */
	struct mapped_range range; /* of that mapping, with no device */
	struct binary_file source; /* its `fd` is -1 if it is unreadable or detached */
	int failure;		   /* the errno for which it could not be read */
	bool is_stale;		   /* its file has been overwritten */
	/* These belong to binary_cache.c. */
	bool is_detached;
	bool may_linger;	   /* it may keep its file open once unmapped */
	struct stand_in *stand_in; /* if it stands in for an unconfirmed file */
	uint64_t keys[BINARY_KEY_COUNT];
	size_t key_count;
	size_t mapping_count;
	uint64_t idle_since;
	/* Set by binary_load(). */
	struct elf_file *file; /* NULL if it is unreadable, or no ELF file */
	struct elf_file_set files;
	struct unwind_tables tables;
	struct symbol_source *symbols;
	struct map unwind_rules;
	struct map functions; /* by granule, if functions are merged */
	struct arena unwind_rule_memory;
	module_id module;
	bool is_loaded;
	bool has_resident_pages;
	bool symbols_have_file;
	/* Set by runtime_set.c, which looks for language runtimes. */
	bool was_examined;
	uint16_t runtime_kinds; /* a bit for each, up to RUNTIME_KIND_LIMIT */
};

/* The new binary has no file yet. */
struct binary *binary_create(struct binaries *owner, const struct mapped_range *range);
void binary_destroy(struct binary *binary);

/* Closes the binary's files, but keeps what was read from them. No mapping may refer to it. */
void binary_detach(struct binary *binary);
/*
 * Takes over a file with the same content. If the content differs, it returns false and the binary
 * is stale.
 */
bool binary_attach(struct binary *binary, struct binary_file *source);
/* Whether the binary's file is open, and still has its content. */
bool binary_is_intact(struct binary *binary);

void binary_load(struct binary *binary);
/* Whether a loaded binary is really memory for generated code, as a memfd can be. */
bool binary_is_generated(const struct binary *binary);
const struct unwind_rule *binary_add_rule(struct binary *binary, uint64_t pc,
					  bool is_return_address);

const struct unwind_rule *binary_function_rule(struct binary *binary, uint64_t pc);

/*
 * The unwind rule in a loaded binary. `pc` is a link-time address, or an offset if there is no
 * file.
 */
static inline const struct unwind_rule *binary_rule(struct binary *binary, uint64_t pc,
						    bool is_return_address)
{
	const struct unwind_rule *rule =
		map_get(&binary->unwind_rules, pc << 1 | is_return_address);

	return rule ? rule : binary_add_rule(binary, pc, is_return_address);
}
