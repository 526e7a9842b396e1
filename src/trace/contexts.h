/* Context fields (vpid, procname, ip and so on), which add-context puts before each payload. */
#pragma once

#include <sonde/trace_abi.h>

#include "trace/config.h"

/* The most bytes that an event's context fields take. */
#define CONTEXTS_SIZE 256

/* The thread that an event's context fields describe. */
struct context_source {
	int32_t pid;
	const struct thread_record *thread;
	const uint64_t *namespaces; /* NULL for the kernel's events */
};

/* A channel's context fields, in the order in which they are written. */
struct context_set {
	struct sonde_trace_field fields[MOST_CONTEXTS + 2];
	uint8_t kinds[MOST_CONTEXTS + 1];
	int caller_offset; /* of the ip context; -1 without one */
	bool has_pid;
	bool has_namespaces;
	bool hides_thread; /* the first field is CTF_THREAD_FIELD, which the user did not ask for */
};

/* One thread's serialized context fields and identity, which are copied into each of its events. */
struct thread_contexts {
	uint32_t size;
	uint32_t header_size;	  /* how many of the bytes go before the event's id */
	int caller_offset;	  /* of the ip context; -1 without one */
	bool needs_identity_once; /* only the thread's next event needs the extended header */
	uint8_t bytes[CONTEXTS_SIZE];
};

MUST_CHECK struct error *context_find(const char *name, enum domain domain, uint8_t *kind);
/* NULL past the last kind. */
const char *context_name(unsigned kind);

void context_set_init(struct context_set *set, const struct channel_config *channel);
/* Serializes the context fields, and returns their size. The ip is left to be filled in. */
size_t context_set_write(const struct context_set *set, struct context_source source,
			 uint8_t bytes[CONTEXTS_SIZE]);

/* `pool` is the file that held the thread's record. */
void thread_contexts_init(struct thread_contexts *contexts, const struct context_set *set,
			  struct context_source source, int pool);
/* Removes the extended header, once an event has carried it, if `needs_identity_once`. */
void thread_contexts_drop_identity(struct thread_contexts *contexts);
