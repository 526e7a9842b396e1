/*
 * The pid and tid in the extended event header of Sonde's CTF traces, each with a tag that tells
 * reused ids apart. docs/internals/tracing.md has the layout, and says which events have this
 * header.
 */
#pragma once

#include <stdint.h>

#define CTF_PROCESS_IDENTITY_FIELD "sonde_process"
#define CTF_THREAD_IDENTITY_FIELD "sonde_task"
/* In the environment: the inode of the session's pid namespace. */
#define CTF_ENV_PID_NAMESPACE "sonde_pid_ns"
/* In place of an event's id: the identity follows, and then the id. */
#define CTF_EXTENDED_HEADER UINT16_MAX
/* Added to an id of the program's own pid namespace, where the session's is unknown. */
#define CTF_FOREIGN_ID ((uint32_t)1 << 31)

/* A tag tells apart the processes or threads that have had one id. It is never 0. */
struct ctf_thread_identity {
	uint32_t pid;
	uint32_t process_tag;
	uint32_t tid;
	uint32_t thread_tag;
};

/* From the header's two numbers. */
static inline struct ctf_thread_identity ctf_thread_identity_from(uint64_t process, uint64_t thread)
{
	return (struct ctf_thread_identity){ (uint32_t)process, (uint32_t)(process >> 32),
					     (uint32_t)thread, (uint32_t)(thread >> 32) };
}
