/*
 * The BPF rings that samples arrive in, read as one stream in order of time.
 *
 * Every writer to a ring takes its lock, so a few CPUs share each. Records are read in place: a
 * sample's pieces stay in the ring while they are unwound, and are never copied again.
 */
#pragma once

#include "base/heap.h"
#include "capture/bpf/sampler_abi.h"
#include "linux/bpf_ring.h"

struct ring_layout {
	size_t size; /* of each */
	uint32_t count;
	uint32_t cpus_per_ring;
};

/* For a clock of `frequency` Hz. Give 0 for anything else: that comes in bursts. */
struct ring_layout ring_layout_for(size_t cpu_count, uint64_t frequency);

struct sample_ring {
	struct bpf_ring ring;
	uint64_t cursor; /* all before it has been handed out, or is a piece */
};

struct sample_rings {
	VECTOR(struct sample_ring) each;
	heap_vector by_time; /* the rings whose cursor is at a record */
	uint64_t limit;
	bool is_stalled; /* at a record that is still being written */
};

/* A record other than a piece. It stays valid until it is released. */
struct ring_entry {
	const struct sampler_record *record;
	uint64_t time;
	struct sample_ring *ring;
	uint64_t end;
};

typedef VECTOR(const struct sampler_piece *) sampler_pieces;

/* The error's message can follow "because". Call sample_rings_deinit() even after a failure. */
MUST_CHECK struct error *sample_rings_init(struct sample_rings *rings, struct ring_layout layout);
void sample_rings_deinit(struct sample_rings *rings);

/* Begins a round, of the records that are there now and have a time of at most `limit`. */
void sample_rings_refresh(struct sample_rings *rings, uint64_t limit);
/* The oldest that is left. False at the end of the round, and once the rings are stalled. */
bool sample_rings_next(struct sample_rings *rings, struct ring_entry *entry);
/* Replaces `pieces` with those of an entry that is a head. Any thread may call it. */
void ring_entry_find_pieces(const struct ring_entry *entry, sampler_pieces *pieces);
/* Release entries in the order in which they came. */
void ring_entry_release(const struct ring_entry *entry);
/* Ends a round whose entries have all been released. */
void sample_rings_finish(struct sample_rings *rings);
