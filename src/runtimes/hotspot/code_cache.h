/* Reads HotSpot's code cache: the CodeBlobs in its few CodeHeaps. Each call reads the JVM anew. */
#pragma once

#include "runtimes/hotspot/vm.h"

#define CODE_HEAP_LIMIT 8
#define INLINE_DEPTH_LIMIT 64

struct code_heap {
	uint64_t start;
	uint64_t end;
	uint64_t segment_map;
	unsigned log2_segment;
};

struct code_heaps {
	struct code_heap each[CODE_HEAP_LIMIT];
	size_t count;
};

enum blob_kind {
	BLOB_STUB,
	BLOB_INTERPRETER,
	BLOB_COMPILED,
	BLOB_NATIVE_WRAPPER,
};

/* A PcDesc: an address in compiled code that has a scope, which is a call or another safepoint. */
struct pc_desc {
	uint64_t pc;
	uint32_t scope;
};

/* All zeroes is empty. */
struct blob {
	uint64_t block;
	uint64_t start; /* of its code */
	uint64_t end;
	uint64_t identity; /* differs for each blob that ever has this address */
	enum blob_kind kind;
	struct buffer name;
	uint64_t frame_size;	 /* in bytes, with the return address; 0 if it has no fixed one */
	uint64_t frame_complete; /* the address from which the frame is built */
	/* Only in an nmethod. */
	bool is_not_entrant; /* no call enters it, and its method may be gone */
	uint64_t method;
	/* Where a frame keeps the return address that deoptimization has replaced. */
	uint64_t original_pc_offset;
	VECTOR(struct pc_desc) pc_descs; /* by pc */
	struct buffer scopes;
	struct buffer metadata;
};

struct scope {
	uint64_t method;
	uint32_t bytecode;
};

/* False until the starting JVM has its code heaps. */
bool code_heaps_read(struct jvm *jvm, struct code_heaps *heaps);
const struct code_heap *code_heaps_find(const struct code_heaps *heaps, uint64_t address);
/* The block that holds an address, or 0. */
uint64_t code_heap_block_at(struct jvm *jvm, const struct code_heap *heap, uint64_t address);
/* The block after `block`, or with 0 the first; 0 at the end. */
uint64_t code_heap_next_block(struct jvm *jvm, const struct code_heap *heap, uint64_t block);

void blob_deinit(struct blob *blob);
/* Fills an empty `blob`. False if the block is free, or changed meanwhile. */
bool blob_read(struct jvm *jvm, uint64_t block, struct blob *blob);
/* The identity of the blob that is at this one's address now; 0 if there is none. */
uint64_t blob_current_identity(struct jvm *jvm, const struct blob *blob);

/* The first PcDesc at or after `pc`, or NULL. */
const struct pc_desc *blob_pc_desc_from(const struct blob *blob, uint64_t pc);
/*
 * The inlined methods at a PcDesc, innermost first; for NULL, the blob's own method. Returns at
 * least 1.
 */
size_t blob_scopes(const struct jvm *jvm, const struct blob *blob, const struct pc_desc *desc,
		   struct scope scopes[INLINE_DEPTH_LIMIT]);
