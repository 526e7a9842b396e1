/* Finds the files that a process cannot have unloaded: its executable and the libraries linked to
 * it. */
#pragma once

#include "unwind/address_space.h"

/* Appends their places in the list of mappings, in order. It loads every binary. */
void startup_files_find(struct address_space *space, id_vector *places);
