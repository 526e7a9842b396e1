/*
 * Finds the files that a process cannot have unloaded: its executable and its DT_NEEDED libraries.
 */
#pragma once

#include "unwind/address_space.h"

/* Appends the indexes of their mappings, in order. It loads every binary. */
void startup_files_find(struct address_space *space, id_vector *places);
