/* What add-context can put in front of each event's fields. */
#pragma once

#include <sonde/trace_abi.h>

#include "trace/config.h"

/* All of them together take no more. */
#define CONTEXTS_SIZE 256

/* Whose event it is. */
struct context_source {
	int32_t pid;
	const struct thread_record *thread;
	const uint64_t *namespaces; /* NULL for the kernel's events */
};

/* A channel's, ready for use. */
struct context_set {
	struct sonde_trace_field fields[MOST_CONTEXTS + 2];
	uint8_t kinds[MOST_CONTEXTS + 1];
	int caller_offset; /* -1 if it has no ip */
	bool has_pid;
	bool has_namespaces;
	bool hides_thread; /* it has one that the user did not ask for, as CTF_THREAD_FIELD */
};

/* What one thread of a program has in each event, apart from the id, the time and the fields. */
struct thread_contexts {
	uint32_t size;
	uint32_t header_size; /* so many at the start go before the event's id */
	int caller_offset;    /* -1 if it has no ip */
	bool is_introduction; /* it has an identity that only the thread's next event needs */
	uint8_t bytes[CONTEXTS_SIZE];
};

MUST_CHECK struct error *context_find(const char *name, enum domain domain, uint8_t *kind);
/* NULL past the last. */
const char *context_name(unsigned kind);

void context_set_init(struct context_set *set, const struct channel_config *channel);
/* Gives their size. The caller's place is left for the caller. */
size_t context_set_write(const struct context_set *set, struct context_source source,
			 uint8_t bytes[CONTEXTS_SIZE]);

/* `pool` is the file that held the thread's record. */
void thread_contexts_init(struct thread_contexts *contexts, const struct context_set *set,
			  struct context_source source, int pool);
/* Once an introduction has been written. */
void thread_contexts_drop_identity(struct thread_contexts *contexts);
