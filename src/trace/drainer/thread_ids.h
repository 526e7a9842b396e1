/* Translates a traced thread's pid and tid from its own pid namespace to Sonde's. */
#pragma once

#include "common/protocol.h"
#include "formats/ctf/thread_identity.h"

/*
 * The ids are those of Sonde's pid namespace where they can be found, and else the program's own,
 * with CTF_FOREIGN_ID. `pool` is the file that held the record. `is_local` says whether the
 * program's own ids are Sonde's. Only one thread may call this.
 */
struct ctf_thread_identity identity_of_thread(const struct thread_record *thread, int pool,
					      bool *is_local);
