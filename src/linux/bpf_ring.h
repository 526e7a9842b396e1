/* Reads a BPF ring buffer in place. libbpf's reader would free each record as it hands it over. */
#pragma once

#include "base/error.h"

struct bpf_ring {
	int fd;
	int wakeups; /* the ring is readable whenever it is not empty; this, only when it is woken
		      */
	size_t size;
	size_t overhang;
	uint64_t *consumer_page;
	const uint64_t *producer_page; /* the data follows */
	uint64_t position;
	uint64_t end; /* at the last refresh */
};

#define BPF_RING_CLOSED ((struct bpf_ring){ .fd = -1, .wakeups = -1 })

/*
 * `size` is a power of two. The error's message is a reason that can follow "because". Call
 * bpf_ring_deinit() even after a failure.
 */
MUST_CHECK struct error *bpf_ring_init(struct bpf_ring *ring, const char *name, size_t size,
				       size_t largest_record);
void bpf_ring_deinit(struct bpf_ring *ring);

/* The producer position. */
uint64_t bpf_ring_reserved(const struct bpf_ring *ring);
/* Sets `end` to the producer position, and clears the wake-up. */
void bpf_ring_refresh(struct bpf_ring *ring);
/* Steps `position` over a record. Returns BPF_RINGBUF_BUSY_BIT or its DISCARD_BIT, or else 0. */
uint32_t bpf_ring_read(const struct bpf_ring *ring, uint64_t *position, struct span *record);
/* Advances the consumer position. */
void bpf_ring_release(struct bpf_ring *ring, uint64_t position);
