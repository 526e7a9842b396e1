/*
 * Checksums of a binary's symbol tables and DWARF. Two builds without a build id may have the same
 * code, and differ in their names alone.
 */
#pragma once

#include "model/profile.h"
#include "symbols/elf/elf_file.h"

struct name_checksums name_checksums_of(const struct elf_file *file);
/* Whether the file can be of the recorded build. Either may be a stripped copy of the other. */
bool name_checksums_admit(struct name_checksums recorded, const struct elf_file *file);
