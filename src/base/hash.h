/* Quick hashes for in-memory tables. They are never stored. */
#pragma once

#include <string.h>

#include "base/common.h"

static inline uint64_t hash_mix(uint64_t state, uint64_t word)
{
	const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
	__uint128_t product = (__uint128_t)(state ^ word) * golden_ratio;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_bytes(const void *data, size_t size)
{
	const char *bytes = data;
	uint64_t state = hash_mix(0, size);
	uint64_t word;

	for (; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		state = hash_mix(state, word);
	}
	word = 0;
	memcpy(&word, bytes, size);
	return hash_mix(state, word);
}
