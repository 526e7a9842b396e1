/* Reads the size and the build id or fingerprint of a loaded ELF file, for the state dump. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/fingerprint.h"

#define LONGEST_BUILD_ID 64
/* The fields of `fingerprint`, the event that stands in for `build_id`. LTTng has no such event. */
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

/* Reads the file, since its mapping may go at any moment. False if the file is not ELF. */
bool binary_read(const char *path, struct binary *binary);
