/* Opens perf events, and reads the ring buffers that they write to. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"
#include "base/cursor.h"

#define ANY_TASK (-1)
#define ANY_CPU (-1)
#define OWN_SCOPE ((struct perf_scope){ 0 })

/* Whom an event watches: a thread, or everything, or with `is_cgroup` an open cgroup directory. */
struct perf_scope {
	int task;
	bool is_cgroup;
};

/* A disabled event on Sonde's clock, to be filled in further. */
struct perf_event_attr perf_attributes(uint32_t type, uint64_t config);
/* A descriptor, or -1 with errno set. */
int perf_open_in_group(const struct perf_event_attr *attributes, struct perf_scope scope, int cpu,
		       int leader);

static inline int perf_open(const struct perf_event_attr *attributes, struct perf_scope scope,
			    int cpu)
{
	return perf_open_in_group(attributes, scope, cpu, -1);
}

/* 0 if such an event can be opened, else the errno. */
int perf_probe(const struct perf_event_attr *attributes, struct perf_scope scope, int cpu);
/* Whether new threads can inherit an event that new processes do not. */
bool perf_has_inherit_thread(void);

/*
 * A perf ring buffer, owned by a dummy event. A CPU's is on Sonde itself, to outlive every target.
 */
struct perf_ring {
	int fd;
	struct perf_event_mmap_page *control;
	uint8_t *data;
	size_t size;
	uint64_t position;
	uint64_t end;	      /* data_head at the last refresh */
	uint64_t most_unread; /* at any refresh */
	uint64_t full_at;     /* the position after which records may be missing; or 0 */
	uint64_t full_until;  /* the time since which none has been lost */
	struct buffer joined; /* a record that wraps around */
};

/* `size` is a power of two. Returns 0 or an errno; call perf_ring_deinit() in either case. */
int perf_ring_init(struct perf_ring *ring, int cpu, size_t size, size_t wake_at);
void perf_ring_deinit(struct perf_ring *ring);

void perf_ring_refresh(struct perf_ring *ring);
bool perf_ring_may_have_overflowed(const struct perf_ring *ring);
/* The record at `position` and its body, valid until the next call. False at the end. */
bool perf_ring_peek(struct perf_ring *ring, uint64_t position, struct perf_event_header *header,
		    struct cursor *body);
/* Gives the first `size` bytes back to the kernel. */
void perf_ring_consume(struct perf_ring *ring, size_t size);
/* True once for each time that the ring was full, when the last record before that is consumed. */
bool perf_ring_reached_gap(struct perf_ring *ring);
