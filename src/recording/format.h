/* The constants of the recording file. docs/internals/recording-format.md is its specification. */
#pragma once

#include <zlib.h>

#include "base/common.h"

#define RECORDING_MAGIC "\x89SONDE\r\n"
#define RECORDING_VERSION 1

struct recording_header {
	char magic[8];
	uint32_t version;
	uint32_t reserved;
};

#define CHUNK_MAGIC "\xc5SCK"
/* Neither the stored nor the unpacked size of a chunk is larger. */
#define CHUNK_SIZE_LIMIT (16 * MIB)

struct chunk_header {
	char magic[4];
	uint32_t sequence;
	uint32_t stored_size;
	uint32_t unpacked_size;
	uint32_t payload_checksum;
	uint32_t header_checksum; /* of the fields above */
};

enum block_type {
	BLOCK_STRINGS = 1,
	BLOCK_METADATA,
	BLOCK_EVENTS,
	BLOCK_MODULES,
	BLOCK_LOCATIONS,
	BLOCK_STACKS,
	BLOCK_THREADS,
	BLOCK_NAMES,
	BLOCK_MODULE_NAMING,
	BLOCK_SAMPLES,
	BLOCK_PROGRESS,
	BLOCK_END,
	BLOCK_WAITS,
	BLOCK_THREAD_TOTALS,
	BLOCK_TRACE_PART,
	BLOCK_SAMPLE_COUNTS,
	BLOCK_DECLARATIONS,
	BLOCK_EVENT_FORMAT,
	BLOCK_PAYLOADS,
	BLOCK_ROLES,
	BLOCK_LABEL_SETS,
	BLOCK_LABELS,
	BLOCK_EVENT_STACKS,
};

/* Added to a sample's cut. */
#define SAMPLE_HOLDS_INTERPRETER_LOCK 64U
/* In a wait's flags. */
#define WAIT_IS_OPEN 1
#define WAIT_HAS_WEIGHT 2
/* In a declaration's flags. */
#define DECLARATION_IS_LOCAL 1
#define DECLARATION_HAS_UNIT 2
/* In a role's flags. */
#define ROLE_OF_INLINED 1
#define ROLE_IS_INTERNAL 2

/* Longer strings are cut, and deeper inlining loses its innermost frames. */
#define RECORDING_STRING_LIMIT (64 * KIB)
#define RECORDING_INLINE_LIMIT 1024
#define RECORDING_EVENT_LIMIT 1024
/* The most that one sample may count for. It keeps sums far from overflowing. */
#define RECORDING_COUNT_LIMIT UINT32_MAX

static inline uint32_t recording_checksum(const void *data, size_t size)
{
	return (uint32_t)crc32_z(0, data, size);
}

static inline uint32_t chunk_header_checksum(const struct chunk_header *header)
{
	return recording_checksum(header, offsetof(struct chunk_header, header_checksum));
}
