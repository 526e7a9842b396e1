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
