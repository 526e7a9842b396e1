/* The settings and records of waits.bpf.c, for both BPF and user space. */
#pragma once

#include "capture/bpf/sampler_abi.h"
#include "capture/bpf/wait_sampling.h"

struct wait_settings {
	__u8 follows_all;  /* else the tasks that targets.bpf.c has marked */
	__u8 has_cpu_list; /* only waits that begin on the CPUs in the `wanted_cpus` map */
	__u8 is_cgroup_version_1;
	__u8 takes_waker_stacks;
	__u8 needs_self_interrupt;
};

/* What the task iterator does on its next pass. */
enum iterator_mode {
	ITERATE_BEGIN, /* start to follow the threads that exist */
	ITERATE_LONG,  /* report each long wait once while it lasts */
	ITERATE_END,   /* report all waits, and the totals */
	/* ITERATE_END in two steps, while the recording goes on: */
	ITERATE_TOTALS,
	ITERATE_WAITS,
};

/* User space writes this while the programs run. */
struct wait_control {
	__u64 start_time;
	__u64 end_time; /* once it is not 0, the clock stands still there */
	__u64 price;
	__u64 mode; /* enum iterator_mode */
	/* All is reported. Programs detach one by one, and those left see half of each wait. */
	__u64 is_detaching;
};

/* A wait of this many nanoseconds is long. No threshold gets so high. */
#define LONG_WAIT 250000000ULL

/* The kinds of interrupt that a CPU can be handling. */
enum irq_context {
	IN_SOFTIRQ = 1,
	IN_NETWORK = 2,
	IN_DEVICE_INTERRUPT = 4,
	IN_TIMER = 8,
};

struct waker_info {
	__s32 pid;
	__s32 tid;
	__u64 name[SAMPLER_NAME_SIZE / sizeof(__u64)]; /* copied by words */
	__u16 irq_context; /* if not 0, the waker was an interrupt on that thread */
	__u16 is_known;
};

struct wait_info {
	__u64 start;
	struct wait_parts length;
	struct wait_parts weight;
	__u64 running; /* in totals */
	struct waker_info waker;
	__s32 tid;  /* of the thread that waits */
	__u32 cpu;  /* that it left */
	char state; /* as ps shows it */
	__u8 in_iowait;
	__u8 is_new_task; /* it waited for its first timeslice */
};

/*
 * SAMPLER_WAIT has the stacks of the thread that waited. SAMPLER_WAKER has those of its waker, and
 * of `info` only `start` and `tid`. SAMPLER_TOTALS has no stack: `running` is time on a CPU, and
 * `weight` the waiting whose records were lost, both since the thread's last totals.
 */
struct wait_record {
	struct sampler_head head;
	struct wait_info info;
};
