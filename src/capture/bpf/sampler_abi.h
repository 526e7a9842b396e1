/* What the BPF programs that copy stacks share with their reader. */
#pragma once

#include "arch/x86_64/kernel_layout.h"
#include "runtimes/python/bpf/abi.h"

/* The most stack that one sample copies. */
#define SAMPLER_STACK_LIMIT (2ULL << 20)
/* How far it copies a stack whose top is unknown, until the reader asks for more. */
#define SAMPLER_FIRST_REACH (256ULL << 10)
#define SAMPLER_KERNEL_FRAME_LIMIT 127
#define SAMPLER_NAME_SIZE 16

struct sampler_settings {
	__u64 stack_limit;
	__u64 ring_size;
	__u64 cgroup; /* if not 0, the id of the only cgroup to sample, with those below it */
	__u32 pid_namespace; /* the inode of Sonde's own */
	__u32 event;
	__u32 ring_count;
	__u32 cpus_per_ring;
	__u8 keeps_to_targets; /* the tasks that targets.bpf.c has marked */
};

enum sampler_record_kind {
	SAMPLER_PIECE,
	SAMPLER_USAGE, /* these two are a struct target_record */
	SAMPLER_JOINED,
	SAMPLER_SAMPLE, /* a head alone */
	SAMPLER_WAIT,	/* from here on, a struct wait_record */
	SAMPLER_WAKER,
	SAMPLER_TOTALS,
	SAMPLER_KIND_COUNT,
};

/* Why the copy stops below the top of the stack. */
enum sampler_shortfall {
	SHORTFALL_NONE,
	SHORTFALL_LIMIT,
	SHORTFALL_REACH,
	SHORTFALL_OVERLOAD,
};

/* All but a piece go on with their time. */
struct sampler_record {
	__u32 kind;   /* enum sampler_record_kind */
	__u32 writer; /* its CPU and the kind of its head: one kind may interrupt another */
};

/* A thread's stacks. Its pieces are the next ones in the ring from the same writer. */
struct sampler_head {
	struct sampler_record record;
	__u64 time;
	__u64 period;
	__u64 data_address; /* only in a sample of an event that is no clock */
	__s32 pid;
	__s32 tid;
	__u32 kernel_tid; /* in the first pid namespace */
	__u32 cpu;
	__u32 piece_count;
	__u32 stride;		/* how many ticks it stands for; see stride.h */
	__u32 stride_for_depth; /* the rest is for the reader's backlog */
	__u32 unused;
	__u16 event;
	__u16 kernel_frame_count;
	__u16 shortfall; /* enum sampler_shortfall */
	__u16 has_user_state;
	char name[SAMPLER_NAME_SIZE];
	struct kernel_registers registers;
	/* Where a goroutine stopped, if its thread now runs on the system stack; else zeroes. */
	__u64 resume_sp;
	__u64 resume_pc;
	__u64 callback_sp; /* of the innermost runtime.cgocallback on Go's system stack, or 0 */
	struct python_capture python;
	__u64 kernel_frames[SAMPLER_KERNEL_FRAME_LIMIT];
};

/* At most one page of the stack. */
struct sampler_piece {
	struct sampler_record record;
	__u64 address;
	__u64 size;
	__u8 bytes[STACK_PAGE_SIZE];
};

/* For each CPU. */
struct sampler_account {
	__u64 lost_samples;
	__u64 lost_waits;
	__u64 credit; /* bytes of stack that it may copy now */
	__u64 credited_at;
	__s64 passed_over; /* nanoseconds of ticks, less what their samples stand for */
	__u64 page_cost;   /* nanoseconds to copy a page of stack; 0 until that is known */
	__u64 frame_cost;  /* the same for a Python frame */
};
