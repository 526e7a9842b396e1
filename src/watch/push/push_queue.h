/*
 * The queue of profiles that wait to be pushed (--spool), and the choice of which goes when. It
 * does no I/O and reads no clock.
 *
 * Pyroscope may limit or refuse one service and accept the rest. So each series has a queue and a
 * back-off of its own, with one request at a time, and the series take turns. Failing series get
 * only a part of the requests, and are the first to lose profiles when the queue is full.
 *
 * A profile leaves the queue once: accepted, or dropped for a reason. One that got no answer is
 * sent again unchanged. The server may then have two copies, but it merges those of one series and
 * time, while nothing would bring back a profile that was never stored.
 */
#pragma once

#include "watch/push/push_client.h"

/* The body of a request that has one profile. */
struct queued_profile {
	struct buffer body;
	uint64_t time; /* at which its interval began */
	uint64_t samples;
	size_t unpacked_size;
	unsigned failures;
	bool is_unconfirmed; /* an attempt got no answer */
};

struct series_queue {
	char *name;
	VECTOR(struct queued_profile) profiles;
	uint64_t bytes;
	bool is_sending; /* its first profile is in flight */
	uint64_t last_attempt;
	uint64_t next_attempt;
	uint64_t backoff; /* the current back-off; 0 while all is well */
};

enum drop_reason {
	DROP_QUEUE_FULL,
	DROP_TOO_OLD,
	DROP_REJECTED,
	DROP_REASON_COUNT,
};

struct push_counts {
	uint64_t sent; /* profiles */
	uint64_t sent_samples;
	uint64_t retries;
	uint64_t queued_bytes;
	uint64_t queued_samples;
	uint64_t dropped_samples[DROP_REASON_COUNT];
	uint64_t unconfirmed_samples; /* among the dropped and the unsent */
};

/* To initialize one, set the first three members and zero the rest. */
struct push_queue {
	uint64_t size; /* in bytes; the latest interval, and what is in flight, may exceed it */
	void (*on_drop)(void *context, const char *name, enum drop_reason reason);
	void *context;
	VECTOR(struct series_queue *) queues;
	struct push_counts counts;
	size_t requests;       /* in flight */
	size_t retries;	       /* those of `requests` that are for failing series */
	uint64_t next_request; /* the earliest time for any request, and below for a retry */
	uint64_t next_retry;
	bool is_hurried;
};

/* Discards the profiles that are left. `counts` stays valid, and has them as queued. */
void push_queue_deinit(struct push_queue *queue);

/* Takes over the body. */
void push_queue_add(struct push_queue *queue, const char *name, struct queued_profile queued);
/*
 * Returns the series whose first profile is to be sent now. Or returns NULL, and sets `due` to when
 * to ask again, unless a profile is added or a request ends first. `due` is UINT64_MAX if only such
 * an event can change anything.
 */
struct series_queue *push_queue_begin_request(struct push_queue *queue, uint64_t now,
					      uint64_t *due);
void push_queue_end_request(struct push_queue *queue, struct series_queue *series,
			    const struct push_result *result, uint64_t now);
/* Ends every back-off, for a last try. */
void push_queue_hurry(struct push_queue *queue);
/* Whether a series waits after a failure. */
bool push_queue_has_failures(const struct push_queue *queue);
