/*
 * The ELF files that one symbolizer or unwinder has mapped for one binary. All zeroes is an empty
 * set.
 *
 * A mapping keeps its file system from being unmounted, as a descriptor does. So the set can let go
 * of its files while no process needs them, and later map files of the same content at the same
 * addresses. Whatever was parsed from them stays valid, but must not be used in between.
 */
#pragma once

#include "linux/mounts.h"
#include "symbols/elf/elf_file.h"

struct elf_file_set {
	VECTOR(struct elf_file_member *) members;
};

/* Call it after the files have been destroyed. */
void elf_file_set_deinit(struct elf_file_set *set);

/* Borrows `file` until it is destroyed. `path` is where it was found, or NULL for the binary. */
void elf_file_set_add(struct elf_file_set *set, struct elf_file *file, int fd, const char *path);
/* Whether one of the files has been written to since it was mapped. */
bool elf_file_set_is_modified(const struct elf_file_set *set);

void elf_file_set_detach(struct elf_file_set *set);
/*
 * `binary` is a descriptor, and the other files are looked for under `root` and under Sonde's own.
 * False if one is missing or differs; the files are then good only for destroying.
 */
bool elf_file_set_attach(struct elf_file_set *set, int binary, int root, remote_mount mount);

/* A hash of the size, the layout and the build id. It is quick, and never stored. */
uint64_t elf_file_fingerprint(const struct elf_file *file);
