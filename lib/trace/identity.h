/* What tells a thread from others that have its id: in other pid namespaces, or at other times. */
#pragma once

#include "common/protocol.h"

/* For the calling thread. It needs the process's lock. */
void identify_thread(struct thread_identity *identity);
