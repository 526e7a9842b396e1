/* Attaches BPF programs to kprobes and uprobes: one by a perf event, or many by a multi link. */
#pragma once

#include <linux/bpf.h>

#include "base/vector.h"

/* BPF_TRACE_UPROBE_MULTI of Linux 6.6, which the headers that Sonde builds with lack. */
#define ATTACH_UPROBE_MULTI ((enum bpf_attach_type)48)

struct breakpoint {
	uint64_t address;   /* in the kernel, or an offset in the file; 0 to go by `name` */
	uint64_t semaphore; /* an offset in the file, or 0 */
	uint64_t cookie;    /* what bpf_get_attach_cookie() gives */
	const char *name;
};

struct breakpoint_request {
	int program;
	int file; /* -1 for the kernel */
	int32_t pid;
	bool is_return;
	bool is_multi; /* the program was loaded for kprobe_multi or uprobe_multi */
};

bool kernel_has_kprobes(void);
bool kernel_has_uprobes(void);
bool kernel_has_kprobe_multi(void);
bool kernel_has_uprobe_multi(void);
/* Whether the kernel takes a program of this kind that runs `code`, which may be empty, and
 * returns. */
bool kernel_accepts(enum bpf_prog_type type, uint32_t flags, const struct bpf_insn *code,
		    size_t count);

/* A link that holds the probes, or -1 with errno set. `count` is 1 unless `is_multi`. */
int breakpoints_attach(const struct breakpoint_request *request, const struct breakpoint *points,
		       size_t count);
/* How many returns a kprobe_multi link has missed. */
uint64_t breakpoints_count_missed_returns(int link);
