/*
 * The BPF ring buffers that all of the sampler's programs write to. A few neighbouring CPUs share
 * each.
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "unwind/bpf/ring_abi.h"

/* In an NMI the kernel only trylocks a ring, which another CPU holds briefly at most. */
#define RESERVE_TRIES 3

const volatile struct sampler_settings settings;

/*
 * User space replaces both maps before loading. Each update of an array of maps takes an RCU grace
 * period, so a small machine's only ring is not in one.
 */
struct ring_map {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, STACK_PAGE_SIZE);
} first_ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, struct ring_map);
} other_rings SEC(".maps");

static __always_inline void *this_ring(void)
{
	if (settings.ring_count == 1)
		return &first_ring;
	__u32 index = bpf_get_smp_processor_id() / settings.cpus_per_ring % settings.ring_count;
	void *other = bpf_map_lookup_elem(&other_rings, &index);

	return other ? other : &first_ring;
}

/* How many bytes user space has yet to consume. */
static __always_inline __u64 ring_backlog(void)
{
	return bpf_ringbuf_query(this_ring(), BPF_RB_AVAIL_DATA);
}

/* `size` must be a constant. */
static __always_inline void *ring_reserve(__u64 size)
{
	void *ring = this_ring();

	for (int i = 0; i < RESERVE_TRIES; i++) {
		void *record = bpf_ringbuf_reserve(ring, size, 0);

		if (record)
			return record;
	}
	return NULL;
}

/* Waking the reader takes an interrupt, so it is left asleep while there is plenty of room. */
static __always_inline void submit(void *record)
{
	bpf_ringbuf_submit(record, ring_backlog() > settings.ring_size / 8 ? BPF_RB_FORCE_WAKEUP
									   : BPF_RB_NO_WAKEUP);
}
