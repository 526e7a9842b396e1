/*
 * Reads a running HotSpot JVM from outside. The JVM exports the layout of its own structures for
 * debuggers, in the VMStructs tables; all offsets here come from those.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "linux/remote_memory.h"
#include "symbols/elf/elf_file.h"

#define JVM_KNOWN_VERSIONS "HotSpot 8, 11, 17, 21 and 25"
#define JVM_MARKER "gHotSpotVMStructs"

enum jvm_field {
	/* Every version has these. */
	JVM_VERSION,
	JVM_INTERPRETER,
	JVM_CALL_STUB_RETURN,
	JVM_JAVA_HEAP,
	JVM_COLLECTIONS,
	JVM_HEAP_MEMORY,
	JVM_HEAP_SEGMENT_MAP,
	JVM_HEAP_LOG2_SEGMENT,
	JVM_SPACE_LOW,
	JVM_SPACE_END,
	JVM_BLOCK_LENGTH,
	JVM_BLOCK_IS_USED,
	JVM_BLOCK_SIZE,
	JVM_BLOB_NAME,
	JVM_BLOB_FRAME_SIZE,
	JVM_BLOB_FRAME_COMPLETE,
	JVM_BLOB_DATA,
	JVM_COMPILED_METHOD,
	JVM_COMPILED_ID,
	JVM_COMPILED_STATE,
	JVM_COMPILED_ORIGINAL_PC,
	JVM_COMPILED_PC_DESCS,
	JVM_PC_DESC_PC,
	JVM_PC_DESC_SCOPE,
	JVM_PC_DESC_SIZE,
	JVM_METHOD_BODY,
	JVM_BODY_POOL,
	JVM_BODY_WORDS,
	JVM_BODY_FLAGS,
	JVM_BODY_CODE_SIZE,
	JVM_BODY_NAME,
	JVM_BODY_SIGNATURE,
	JVM_BODY_SIZE,
	JVM_POOL_CLASS,
	JVM_POOL_SIZE,
	JVM_CLASS_NAME,
	JVM_SYMBOL_LENGTH,
	JVM_SYMBOL_TEXT,
	JVM_QUEUE_BUFFER,
	JVM_QUEUE_END,
	JVM_CODELET_LENGTH,
	JVM_CODELET_NAME,
	JVM_REQUIRED_COUNT,
	/* Only some have these. */
	JVM_ONE_CODE_HEAP = JVM_REQUIRED_COUNT,
	JVM_CODE_HEAPS,
	JVM_ARRAY_LENGTH,
	JVM_ARRAY_ITEMS,
	JVM_BLOB_CODE_OFFSET,
	JVM_BLOB_CODE_ADDRESS,
	JVM_BLOB_MUTABLE,
	JVM_BLOB_MUTABLE_SIZE,
	JVM_BLOB_RELOCATIONS_SIZE,
	JVM_COMPILED_SCOPES_OFFSET,
	JVM_COMPILED_SCOPES_ADDRESS,
	JVM_COMPILED_METADATA,
	JVM_COMPILED_DEPENDENCIES,
	JVM_COMPILED_IMMUTABLE,
	JVM_COMPILED_IMMUTABLE_SIZE,
	JVM_POOL_SOURCE_FILE,
	JVM_CLASS_SOURCE_FILE,
	JVM_COUNTERS,
	JVM_COUNTERS_END,
	JVM_COUNTER_LENGTH,
	JVM_COUNTER_NAME,
	JVM_COUNTER_VALUE,
	JVM_COUNTERS_FIRST,
	JVM_FIELD_COUNT,
};

struct jvm_member {
	uint64_t place; /* an offset; the address of a static member; the size of a type */
	uint8_t width;	/* 0 if this version lacks it */
};

#define JVM_EXPORT_COUNT 12

struct jvm {
	struct remote_memory memory; /* uncached, since reads are repeated to detect changes */
	uint64_t exports[JVM_EXPORT_COUNT];
	unsigned version; /* 0 until its tables have been read */
	struct jvm_member fields[JVM_FIELD_COUNT];
};

/* `shift` turns an address in the process into one in `library`. It reads no memory yet. */
void jvm_init(struct jvm *jvm, int32_t pid, const struct elf_file *library, uint64_t shift);
/* The error describes a version that is not known. It also fails if the JVM is unreadable. */
MUST_CHECK struct error *jvm_read_tables(struct jvm *jvm);

/* Replaces `out`. It refuses an absurd size. */
bool jvm_read_buffer(struct jvm *jvm, uint64_t address, uint64_t size, struct buffer *out);
/* Replaces `out` with a short C string. */
bool jvm_read_name(struct jvm *jvm, uint64_t address, struct buffer *out);
/* Reads a member of the structure at `base`, which is 0 for a static member. 0 on failure. */
uint64_t jvm_get(struct jvm *jvm, uint64_t base, enum jvm_field field);
/* As jvm_get(), from a copy of the structure. */
uint64_t jvm_member(const struct jvm *jvm, struct span copy, enum jvm_field field);
/* Reads a number from a CompressedReadStream. */
uint32_t jvm_take_number(const struct jvm *jvm, struct cursor *stream);

static inline bool jvm_has(const struct jvm *jvm, enum jvm_field field)
{
	return jvm->fields[field].width;
}

static inline uint64_t jvm_place(const struct jvm *jvm, enum jvm_field field)
{
	return jvm->fields[field].place;
}
