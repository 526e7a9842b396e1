/*
 * Many kprobes in one tracefs event, for a kernel that has no kprobe_multi links.
 *
 * The kernel waits for several RCU grace periods whenever it lets go of an attachment, and here
 * there is only one. The probes have no BPF cookies, so their program must go by the function's
 * address.
 */
#pragma once

#include "base/error.h"

struct kprobe_event;

/* `count` is how many functions there will be. Destroy it even after a failure. */
MUST_CHECK struct error *kprobe_event_create(bool is_return, size_t count,
					     struct kprobe_event **event);
/* The descriptor from kprobe_event_attach() must be closed by then. */
void kprobe_event_destroy(struct kprobe_event *event);

/* False, with errno set, if the kernel refuses that function. */
bool kprobe_event_add(struct kprobe_event *event, const char *function);
MUST_CHECK struct error *kprobe_event_attach(struct kprobe_event *event, int program, int *link);
uint64_t kprobe_event_count_missed_returns(const struct kprobe_event *event);
