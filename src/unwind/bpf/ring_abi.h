/* The settings and record headers of the BPF ring buffers, for both BPF and user space. */
#pragma once

#include "arch/x86_64/kernel_layout.h"

/* The most stack that one sample copies. */
#define SAMPLER_STACK_LIMIT (2ULL << 20)

struct sampler_settings {
	__u64 stack_limit;
	__u64 ring_size;
	__u64 cgroup; /* if not 0, the id of the only cgroup to sample, with those below it */
	/* See linux/steal_time.h. It is 0 unless stolen ticks are to be dropped. */
	__s64 steal_time_offset;
	__u32 pid_namespace; /* the inode of Sonde's own */
	__u32 event;
	__u32 ring_count;
	__u32 cpus_per_ring;
	__u8 keeps_to_targets; /* sample only the tasks that targets.bpf.c has marked */
};

enum sampler_record_kind {
	SAMPLER_PIECE,
	SAMPLER_USAGE, /* these two are a struct target_record */
	SAMPLER_JOINED,
	SAMPLER_SAMPLE, /* a struct sampler_head alone */
	SAMPLER_WAIT,	/* from here on, a struct wait_record */
	SAMPLER_WAKER,
	SAMPLER_TOTALS,
	SAMPLER_KIND_COUNT,
};

/* In every record but a piece, a timestamp follows this header. */
struct sampler_record {
	__u32 kind;   /* enum sampler_record_kind */
	__u32 writer; /* its CPU and the kind of its head: one kind may interrupt another */
};

/* At most one page of the target's memory. */
struct sampler_piece {
	struct sampler_record record;
	__u64 address;
	__u64 size;
	__u8 bytes[STACK_PAGE_SIZE];
};
