/*
 * Collects what tells a thread from others with its tid, in other pid namespaces or at other times.
 */
#pragma once

#include "common/protocol.h"

/* Describes the calling thread. Needs the process's lock. */
void identify_thread(struct thread_identity *identity);
