/* What add-context can put in front of each event's fields. */
#pragma once

#include <sonde/trace_abi.h>

#include "session/config.h"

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
	bool has_namespaces;
	bool hides_thread; /* it has one that the user did not ask for, as CTF_THREAD_FIELD */
};

MUST_CHECK struct error *context_find(const char *name, enum domain domain, uint8_t *kind);
/* NULL past the last. */
const char *context_name(unsigned kind);

void context_set_init(struct context_set *set, const struct channel_config *channel);
/* Gives their size. The caller's place is left for the caller. */
size_t context_set_write(const struct context_set *set, struct context_source source,
			 uint8_t bytes[CONTEXTS_SIZE]);
