/*
 * The bounds-checked reader for all binary input.
 *
 * Reading past the end yields zeroes and sets `failed`, which stays set. So a parser reads a whole
 * structure and checks once.
 */
#pragma once

#include <string.h>

#include "base/common.h"

struct cursor {
	const uint8_t *next;
	size_t left;
	bool failed;
	bool is_swapped; /* the integers are big-endian */
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){ .next = data, .left = size };
}

/* From `offset` to the end of `span`. */
static inline struct cursor cursor_at(struct span span, uint64_t offset)
{
	if (!span.data || offset > span.size)
		return (struct cursor){ .failed = true };
	return cursor_over(span.data + offset, span.size - offset);
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->failed = true;
	cursor->left = 0;
}

/* Steps over `size` bytes and returns them, or NULL. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor->next;

	if (size > cursor->left || !bytes) {
		cursor_fail(cursor);
		return NULL;
	}
	cursor->next += size;
	cursor->left -= size;
	return bytes;
}

/* Steps over `size` bytes and returns a cursor on them alone. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor_bytes(cursor, size);

	return (struct cursor){ bytes, bytes ? size : 0, !bytes, cursor->is_swapped };
}

/* An integer of 1 to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor_bytes(cursor, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return cursor->is_swapped && size ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
	return bits ? (int64_t)(value << (64 - bits)) >> (64 - bits) : 0;
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size)
{
	return sign_extend(cursor_unsigned(cursor, size), (unsigned)size * 8);
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	return (uint8_t)cursor_unsigned(cursor, sizeof(uint8_t));
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	return (uint16_t)cursor_unsigned(cursor, sizeof(uint16_t));
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return (uint32_t)cursor_unsigned(cursor, sizeof(uint32_t));
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_unsigned(cursor, sizeof(uint64_t));
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		return is_signed && shift + 7 < 64 ? (uint64_t)sign_extend(value, shift + 7)
						   : value;
	}
	cursor_fail(cursor);
	return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
	return (int64_t)cursor_leb128(cursor, true);
}

/* A terminated string; "" on failure. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const uint8_t *end = cursor->left ? memchr(cursor->next, '\0', cursor->left) : NULL;

	if (!end) {
		cursor_fail(cursor);
		return "";
	}
	return (const char *)cursor_bytes(cursor, (uint64_t)(end - cursor->next) + 1);
}
