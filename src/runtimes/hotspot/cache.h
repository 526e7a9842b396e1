/* A cache of a JVM's code blobs and methods, each with the times for which it is valid. */
#pragma once

#include "base/map.h"
#include "runtimes/hotspot/code_cache.h"
#include "runtimes/hotspot/methods.h"

struct known_blob {
	struct blob blob;
	uint64_t first_seen;
	uint64_t last_seen;
	struct map locations; /* the caller's: location ids by PcDesc */
};

struct known_method {
	struct java_method method;
	uint64_t first_seen;
	uint64_t last_seen;   /* when this reading began, which may be before first_seen */
	uint64_t good_from;   /* since when it is known to be alive; see jvm_cache_method() */
	struct map locations; /* the caller's: location ids by bytecode index */
};

/* One of the JVM's counters, of garbage collections or of unloaded classes. */
struct watched_count {
	uint64_t value;
	uint64_t since; /* when it was first read with that value */
};

struct blob_entry {
	uint64_t block;
	struct known_blob *known;
};

/* All zeroes, but for `jvm`, is empty. */
struct jvm_cache {
	struct jvm jvm;
	struct code_heaps heaps;
	VECTOR(struct blob_entry) blobs; /* sorted and disjoint */
	struct map methods;
	size_t blobs_size; /* bytes added since the blobs were last dropped */
	size_t methods_size;
	uint64_t unloads_address;
	uint64_t counters_seen;
	struct watched_count collections;
	struct watched_count unloads;
	uint64_t watched_at;
};

void jvm_cache_deinit(struct jvm_cache *cache);
/* Reads the counters. The more often it is called, the more blobs and methods can be trusted. */
void jvm_cache_watch(struct jvm_cache *cache);

/* The blob that holds `pc`, seen no earlier than `time`; or NULL. Valid until the next call. */
struct known_blob *jvm_cache_blob(struct jvm_cache *cache, uint64_t pc, uint64_t time);
/* The method at `address`, as it was at `time` or later; or NULL. Valid until the next call. */
struct known_method *jvm_cache_method(struct jvm_cache *cache, uint64_t address, uint64_t time);

/* Whether nothing else can have been at that address at `time`. */
bool jvm_cache_trusts_blob(struct jvm_cache *cache, const struct known_blob *known, uint64_t time);
bool jvm_cache_trusts_method(struct jvm_cache *cache, const struct known_method *known,
			     uint64_t time);
