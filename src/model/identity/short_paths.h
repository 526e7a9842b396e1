/*
 * Shortens each of a set of paths to the end that tells it from the others: "net/mod.rs" beside
 * "fs/mod.rs", and "main.rs" alone.
 *
 * Paths come from one or more profiles, and only those of one profile are rivals. So a file keeps
 * one spelling across two builds that were made in different folders.
 */
#pragma once

#include "model/strings.h"

/* 0 is the empty path. */
typedef uint32_t path_id;

/* A node of the trie of paths, which are read from their last component to their first. */
struct path_suffix {
	uint32_t shorter;
	string_id component;
	/* The key ends here. */
	uint32_t length;
	uint32_t last_profile;
	path_id last_path;
	bool is_shared; /* by two paths of one profile */
};

struct short_paths {
	struct strings paths;
	struct strings components;
	INTERN_TABLE(struct path_suffix) suffixes;
	id_vector whole_suffixes; /* by path */
};

void short_paths_init(struct short_paths *paths);
void short_paths_deinit(struct short_paths *paths);

/* Paths that differ only by "." and ".." get one id. Add one profile's before the next one's. */
path_id short_paths_add(struct short_paths *paths, const char *path, uint32_t profile);
/* As short_paths_add(), but the path makes no other path longer. */
path_id short_paths_add_alone(struct short_paths *paths, const char *path);
/* Counts a known path among those of one more profile. */
void short_paths_add_rival(struct short_paths *paths, path_id id, uint32_t profile);
/* Valid as long as `paths` is. A path that is added later may make the next answer longer. */
const char *short_paths_get(const struct short_paths *paths, path_id id);

/* Whether `suffix` is one or more whole components at the end of `path`. */
bool path_ends_with(const char *path, const char *suffix);
