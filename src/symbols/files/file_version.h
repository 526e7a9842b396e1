/* Detects that a binary's content has changed under the same inode, as `cp` overwrites in place. */
#pragma once

#include <sys/stat.h>

#include "model/profile.h"

/* From stat(). Times are in nanoseconds since 1970. */
struct file_stamp {
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	uint64_t modified;
	uint64_t changed; /* ctime, which no program can set back */
};

struct file_version {
	struct file_stamp stamp;
	uint64_t seen_at;  /* when, since 1970, it was first found with this content and stamp */
	uint64_t identity; /* of its content; 0 unless it is an ELF file */
	uint64_t build_id; /* a hash of its text */
	/* If it has no build id: */
	uint64_t code_checksum;
	struct name_checksums checksums;
	bool is_racy; /* it is so new that another write might leave the stamp as it is */
};

struct file_stamp file_stamp_from(const struct stat *status);
/* All zeroes on failure. */
struct file_stamp file_stamp_of(int fd);
bool file_stamps_are_equal(struct file_stamp a, struct file_stamp b);

struct file_version file_version_of(int fd);
/* `stamp` is that of the original. */
struct file_version file_version_of_copy(int fd, struct file_stamp stamp);
/* Whether a file with this stamp has the version's content, with no need to read it. */
bool file_version_matches(const struct file_version *version, struct file_stamp stamp);
/* A file that was only touched, renamed or deleted still holds, and its new stamp is kept. */
bool file_version_holds(struct file_version *version, int fd);
/* The time, by Sonde's clock, since which the file has surely had this content. */
uint64_t file_version_sure_since(const struct file_version *version);
