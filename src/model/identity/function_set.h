/*
 * The functions, binaries and source files of one or more profiles, each with a display name that
 * no other has. Views add up by these display names, so that two things never share a row.
 *
 * A function is its binary's content, its name and its declaration. Its address is no part of that:
 * a compiler makes parts and copies of one function, and the next build moves them all.
 *
 * Add every profile, then call function_set_assign_names(). The set keeps no pointer into a
 * profile.
 */
#pragma once

#include "model/identity/short_paths.h"
#include "model/profile.h"

/* The modules of one profile that have the same content, or the same path if that is unknown. */
struct binary_entry {
	uint32_t profile;
	uint32_t kind;	   /* enum module_kind */
	string_id content; /* in hex; 0 if unknown */
	string_id name;	   /* the base name, or without a content the whole path */
	/* The key ends here. */
	path_id path;
	uint32_t first_profile; /* that has this content */
	string_id package_path; /* of a script: "json/decoder.py" */
	string_id display_name; /* "libc.so.6", "old/tool" or "tool@5d41402a" */
	bool has_other_builds;	/* at its path */
};

struct function_entry {
	string_id name;
	uint32_t binary;
	path_id file;
	uint32_t line;
	uint32_t ordinal;
	string_id signature;
	uint32_t is_local;
	uint32_t unit;
	/* The key ends here. */
	string_id short_name;	/* "scan (btree.c)": it is unique within its binary */
	string_id display_name; /* "main (cc1)" */
	bool has_own_code;	/* else it is only inlined into functions of other files */
	bool yields; /* it alone is lengthened beside a program's function, as the loader's are */
	bool shares_name; /* with the same function, or the rest of it, in another binary */
};

/* In each table, row 0 stands for none. */
struct function_set {
	struct strings strings;
	struct short_paths files;
	struct short_paths binary_paths;
	INTERN_TABLE(struct binary_entry) binaries;
	VECTOR(struct function_entry) functions;
	uint32_t profile_count;
	/* The profiles are of one program, whose binaries may have been renamed between them. */
	bool is_comparison;
};

/* From one profile's ids to the set's. */
struct function_ids {
	uint32_t *functions; /* by source frame */
	uint32_t *binaries;  /* by module */
	path_id *files;	     /* by string */
};

void function_set_init(struct function_set *set);
void function_set_deinit(struct function_set *set);
void function_ids_deinit(struct function_ids *ids);

struct function_ids function_set_add(struct function_set *set, const struct profile *profile);
void function_set_assign_names(struct function_set *set);

static inline const char *function_set_text(const struct function_set *set, string_id id)
{
	return strings_get(&set->strings, id);
}

/* Of a source file that a frame of this binary is in. */
const char *function_set_file_name(const struct function_set *set, uint32_t binary, path_id file);
