/* Which of a process's files it cannot have unloaded: its program, and what that was linked to. */
#pragma once

#include "unwind/address_space.h"

/* Appends their places in the list of mappings, in order. It loads every binary. */
void startup_files_find(struct address_space *space, id_vector *places);
