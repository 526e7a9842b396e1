/* The records and per-CPU state of the stack-copying BPF programs, for both BPF and user space. */
#pragma once

#include "runtimes/captures.h"
#include "unwind/bpf/ring_abi.h"

/* How far a stack whose top is unknown is copied, until user space asks for more. */
#define SAMPLER_FIRST_REACH (256ULL << 10)
#define SAMPLER_KERNEL_FRAME_LIMIT 127
#define SAMPLER_NAME_SIZE 16

/* Why the copy stops below the top of the stack. */
enum sampler_shortfall {
	SHORTFALL_NONE,
	SHORTFALL_LIMIT,
	SHORTFALL_REACH,
	SHORTFALL_OVERLOAD,
};

/* A sample's header. The stack's pieces are the next ones in the ring from the same writer. */
struct sampler_head {
	struct sampler_record record;
	__u64 time;
	__u64 period;
	__u64 data_address; /* only in a sample of an event that is no clock */
	__s32 pid;
	__s32 tid;
	__u32 kernel_tid; /* in the initial pid namespace */
	__u32 cpu;
	__u32 piece_count;
	__u32 stride;		/* how many ticks it stands for; see stride.h */
	__u32 stride_for_depth; /* the factor for depth; the rest is for the ring's backlog */
	__u32 unused;
	__u16 event;
	__u16 kernel_frame_count;
	__u16 shortfall; /* enum sampler_shortfall */
	__u16 has_user_state;
	char name[SAMPLER_NAME_SIZE];
	struct kernel_registers registers;
	struct runtime_captures runtimes;
	__u64 kernel_frames[SAMPLER_KERNEL_FRAME_LIMIT];
};

/* Per-CPU counters, and the state of the copy budget. */
struct sampler_account {
	__u64 lost_samples;
	__u64 lost_waits;
	__u64 credit; /* bytes of stack that it may copy now */
	__u64 credited_at;
	__s64 passed_over; /* nanoseconds of ticks, less what their samples stand for */
	__u64 page_cost;   /* nanoseconds to copy a page of stack; 0 until that is known */
	__u64 frame_cost;  /* the same for a frame that a runtime captures */
};
