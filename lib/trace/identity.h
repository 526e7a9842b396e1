/*
 * Collects what tells a thread from others with its tid, in other pid namespaces or at other times.
 */
#pragma once

#include "common/protocol.h"

/* Describes the calling thread. Needs the process's lock. */
void identify_thread(struct thread_identity *identity);
/* The inode of the caller's user namespace; 0 if there is no /proc. */
uint64_t identify_user_namespace(void);
