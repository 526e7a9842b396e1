/* Works out which thread a program's record is from, in terms that hold across pid namespaces. */
#pragma once

#include "common/protocol.h"
#include "formats/ctf/thread_identity.h"

/*
 * Its ids are those of Sonde's pid namespace where they can be found, and else the program's own,
 * marked as foreign. `pool` is the file that held the record. `is_local` says whether the
 * program's own ids are Sonde's. Only one thread may call this.
 */
struct ctf_thread_identity identity_of_thread(const struct thread_record *thread, int pool,
					      bool *is_local);
