/*
 * A fingerprint identifies a binary that has no build id. The traced program computes it, and a
 * reader of the trace computes it again. Traces hold it, so the checksum must never change.
 *
 * It costs the traced program time, so only the file's two ends are read. They hold the ELF headers
 * and the end of the symbol table's strings. For the middle, the modification time has to vouch.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FINGERPRINT_END_SIZE 32768ULL
#define FINGERPRINT_BLOCK_WORDS 128 /* few enough for a signal handler's stack */

struct fingerprint {
	uint64_t size;	   /* 0 if there is no fingerprint */
	uint64_t modified; /* in nanoseconds since 1970 */
	uint64_t checksum;
};

/* Safe in a signal handler. */
static inline struct fingerprint fingerprint_take(int fd)
{
	struct stat status;

	if (syscall(SYS_fstat, fd, &status))
		return (struct fingerprint){ 0 };
	struct fingerprint print = { .size = (uint64_t)status.st_size,
				     .modified = (uint64_t)status.st_mtim.tv_sec * 1000000000 +
						 (uint64_t)status.st_mtim.tv_nsec };

	for (uint64_t at = 0; at < print.size; at += FINGERPRINT_BLOCK_WORDS * sizeof(uint64_t)) {
		uint64_t block[FINGERPRINT_BLOCK_WORDS] = { 0 };

		if (at == FINGERPRINT_END_SIZE && print.size > 2 * FINGERPRINT_END_SIZE)
			at = print.size - FINGERPRINT_END_SIZE;
		if (syscall(SYS_pread64, fd, block, sizeof(block), at) <= 0)
			return (struct fingerprint){ 0 };
		for (int i = 0; i < FINGERPRINT_BLOCK_WORDS; i++) {
			print.checksum = (print.checksum ^ block[i]) * 0x9e3779b97f4a7c15;
			print.checksum ^= print.checksum >> 32;
		}
	}
	return print;
}

static inline bool fingerprint_matches(struct fingerprint one, struct fingerprint other)
{
	return one.size == other.size && one.checksum == other.checksum &&
	       (one.size <= 2 * FINGERPRINT_END_SIZE || one.modified == other.modified);
}
