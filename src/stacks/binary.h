/*
 * The files of code that processes have mapped, shared between those processes.
 *
 * A file is opened as soon as it is mapped, since it may be gone a moment later. It is parsed only
 * when a sample first lands in it, and dropped with its last mapping or soon after.
 */
#pragma once

#include "base/map.h"
#include "stacks/mapped_file.h"
#include "stacks/name_worker.h"
#include "stacks/site.h"

/* Where the mappings come from. All zeroes is the running kernel. */
struct origin {
	bool is_recorded; /* so their pids mean nothing here */
	bool is_this_machine;
	bool merges_functions; /* one location for each function will do, and nothing is unwound */
	int root;	       /* --symfs, or OWN_ROOT */
};

struct binaries {
	struct origin origin;
	struct profile *profile;
	struct name_worker *names;
	uint64_t sweeps;
	uint64_t lookups;   /* in unwind tables */
	struct map current; /* by a hash of the device and inode */
	VECTOR(struct binary *) all;
};

struct binary {
	struct binaries *owner;
	uint64_t key;
	char *path;
	int fd;
	int root;
	int failure; /* why it could not be opened */
	struct file_version version;
	uint64_t checked_in;	 /* the sweep after which it was last found unchanged */
	char *recorded_build_id; /* NULL unless the origin is recorded */
	struct mapped_range recorded_range;
	bool may_linger; /* after its last mapping */
	size_t mapping_count;
	uint64_t idle_since;
	/* Set by binary_load(). */
	bool is_loaded;
	struct elf_file *file; /* NULL if it is unreadable, or no ELF file */
	struct unwind_tables tables;
	bool has_resident_pages;
	module_id module;
	struct name_source *names;
	struct map sites;
	struct map functions; /* by granule, if functions are merged */
	struct arena site_memory;
	/* Set by whoever looks for language runtimes. */
	bool was_examined;
	uint8_t runtime_kinds;
};

void binaries_init(struct binaries *binaries, struct profile *profile, struct name_worker *names);
void binaries_deinit(struct binaries *binaries);

/* The binary behind a mapping, with the mapping counted. */
struct binary *binaries_acquire(struct binaries *binaries, struct mapper mapper,
				const struct mapped_range *range);
/* Closes the files that no process has mapped any longer. */
void binaries_sweep(struct binaries *binaries, uint64_t now);
/* Those of every binary, and of the names that they have asked for. Some of them are 0. */
void binaries_visit_ids(struct binaries *binaries, const struct id_visitor *visitor);

void binary_load(struct binary *binary);
/* Whether a loaded binary is really memory for generated code, as a memfd can be. */
bool binary_is_generated(const struct binary *binary);
const struct site *binary_add_site(struct binary *binary, uint64_t pc, bool is_return_address);

const struct site *binary_function_site(struct binary *binary, uint64_t pc);

/* For a loaded binary. `pc` is a linked address, or an offset if there is no file. */
static inline const struct site *binary_site(struct binary *binary, uint64_t pc,
					     bool is_return_address)
{
	const struct site *site = map_get(&binary->sites, pc << 1 | is_return_address);

	return site ? site : binary_add_site(binary, pc, is_return_address);
}
