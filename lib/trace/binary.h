/* What identifies a loaded program or library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/fingerprint.h"

#define LONGEST_BUILD_ID 64
/* Of the event that stands in for `build_id`. LTTng has no such event. */
#define FINGERPRINT_FIELDS                                                                         \
	SONDE_HEX(uint64_t, baddr), SONDE_INTEGER(uint64_t, size), SONDE_INTEGER(uint64_t, mtime), \
		SONDE_INTEGER(uint64_t, checksum)

struct binary {
	uint64_t memory_size;
	uint8_t is_relocatable;
	size_t build_id_size; /* 0 if it has none */
	uint8_t build_id[LONGEST_BUILD_ID];
	struct fingerprint fingerprint; /* only if it has no build id */
};

/* From its file, since its memory may be unmapped at any moment. False if that is no ELF file. */
bool binary_read(const char *path, struct binary *binary);
