#include "model/wait.h"

const char *wait_reason_name(enum wait_reason reason)
{
	static const char *const names[REASON_COUNT] = {
		[REASON_OTHER] = "other",
		[REASON_SLEEP] = "sleep",
		[REASON_LOCK] = "lock",
		[REASON_DISK] = "disk",
		[REASON_NETWORK] = "network",
		[REASON_PIPE] = "pipe",
		[REASON_PAGE_FAULT] = "page fault",
		[REASON_PREEMPTED] = "preempted",
		[REASON_POLL] = "poll",
		[REASON_CHILD] = "child",
		[REASON_STOPPED] = "stopped",
		[REASON_UNKNOWN] = "unknown",
	};

	return names[reason];
}

static uint64_t overlap(uint64_t start, uint64_t length, uint64_t from, uint64_t until)
{
	uint64_t end = MIN(start + length, until);

	return end - MIN(MAX(start, from), end);
}

static uint64_t share_of(uint64_t weight, uint64_t part, uint64_t whole)
{
	return whole ? (uint64_t)((__uint128_t)weight * part / whole) : 0;
}

struct wait wait_clip(const struct wait *wait, uint64_t from, uint64_t until)
{
	struct wait_time whole = wait->length;
	struct wait part = *wait;

	part.start = MAX(wait->start, from);
	part.length.blocked = overlap(wait->start, whole.blocked, from, until);
	part.length.runnable = overlap(wait->start + whole.blocked, whole.runnable, from, until);
	part.weight.blocked = share_of(wait->weight.blocked, part.length.blocked, whole.blocked);
	part.weight.runnable =
		share_of(wait->weight.runnable, part.length.runnable, whole.runnable);
	return part;
}

void wait_visit_ids(struct wait *wait, const struct id_visitor *visitor)
{
	visitor->thread(visitor->context, &wait->thread);
	visitor->stack(visitor->context, &wait->stack);
	visitor->thread(visitor->context, &wait->waker);
	visitor->stack(visitor->context, &wait->waker_stack);
	visitor->labels(visitor->context, &wait->labels);
}
