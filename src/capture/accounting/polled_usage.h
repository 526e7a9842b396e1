/*
 * Reads the target's CPU time without BPF, from /proc and PERF_RECORD_SWITCH, and charges it to a
 * cpu_account.
 */
#pragma once

#include "capture/accounting/cpu_account.h"
#include "capture/event_set.h"
#include "unwind/tasks.h"

struct polled_usage;

/* Borrows all three. Call it once the events are open and the target's processes are scanned. */
struct polled_usage *polled_usage_create(const struct event_set *events, struct tasks *tasks,
					 struct cpu_account *account);
void polled_usage_destroy(struct polled_usage *usage);

bool polled_usage_has_process(const struct polled_usage *usage, int32_t pid);
/* For a process that joined the target other than by a fork. */
void polled_usage_add_process(struct polled_usage *usage, int32_t pid);

/* Any record from that CPU's perf ring, before it is applied to `tasks`. */
void polled_usage_take_record(struct polled_usage *usage, const struct perf_event_header *header,
			      struct cursor body, uint32_t cpu);
/* Call it after each record, to keep context switches from filling the rings. */
void polled_usage_look_ahead(struct polled_usage *usage);
/* Charges what the living threads have used. Returns a process that waited most, or 0. */
int32_t polled_usage_poll(struct polled_usage *usage);
/*
 * Charges what exited threads used. Call it after a poll and then a drain of the rings, which
 * brings the last exits.
 */
void polled_usage_settle(struct polled_usage *usage);
