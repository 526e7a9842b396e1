#include "trace/loss_report.h"

#include <inttypes.h>
#include <string.h>

#include "base/message.h"
#include "formats/ctf/warnings.h"

/* Each follows "because". */
static const char *const causes[LOSS_CAUSE_COUNT] = {
	[LOSS_UNWRITTEN] = "the trace could not be written",
	[LOSS_BUFFER_FULL] = "the buffers were full; trace fewer, raise --num-subbuf, or give "
			     "--blocking-timeout",
	[LOSS_TOO_LARGE] = "an event must fit in a sub-buffer; raise --subbuf-size",
	[LOSS_FILE_SYSTEM] = "buffers may take only a quarter of the room in the runtime folder's "
			     "file system; enlarge or clear that, trace fewer, or give "
			     "--blocking-timeout",
	[LOSS_CGROUP] = "buffers may take only a tenth of the room under the memory limit of the "
			"program's cgroup; raise that, trace fewer, or give --blocking-timeout",
	[LOSS_MACHINE_MEMORY] = "buffers may take only a tenth of the machine's available memory; "
				"free some, trace fewer, or give --blocking-timeout",
	[LOSS_UNKNOWN_ROOM] =
		"buffers stay small where a program cannot see how much room it has, "
		"as after chroot; let it read /proc and /sys/fs/cgroup, trace fewer, or "
		"give --blocking-timeout",
	[LOSS_FILE_SIZE] = "the program's file size limit has no room for a buffer; raise "
			   "`ulimit -f` to 3 MiB or more",
	[LOSS_DESCRIPTORS] = "the program had no descriptors free to make its buffer; raise "
			     "`ulimit -n`",
	[LOSS_ADDRESS_SPACE] =
		"the program had too little address space for a buffer; raise "
		"`ulimit -v` to 30 MiB or more, or `ulimit -l` if it locks its memory",
	[LOSS_UNREACHABLE] =
		"the program could no longer reach a runtime folder, as after chroot "
		"or a change of user; let it write in /dev/shm, or in " RUNDIR_VARIABLE,
	[LOSS_THREAD_LIMIT] =
		"the program had too many threads, or signal handlers inside each other",
	[LOSS_DAMAGED] = "the program had written over its buffer",
};

const char *loss_cause_of_untraced(uint32_t cause)
{
	switch (cause) {
	case LOSS_FILE_SYSTEM:
		return "the runtime folder's file system was full when it started; free some "
		       "space, and restart it";
	case LOSS_FILE_SIZE:
		return "its file size limit is too small; raise `ulimit -f` to 3 MiB or more";
	case LOSS_DESCRIPTORS:
		return "it had no descriptors free when it started; raise `ulimit -n`";
	case LOSS_ADDRESS_SPACE:
		return "it had too little address space; raise `ulimit -v`";
	case LOSS_TOO_LARGE:
		return "it declares more events than there is room to describe";
	case LOSS_UNREACHABLE:
		return "it could not reach Sonde's runtime folder; let it write in /dev/shm, or in "
		       "the same " RUNDIR_VARIABLE;
	default:
		return "the counters in its runtime folder are damaged; remove that folder";
	}
}

static bool report_discarded(const struct drainer_reply *counts)
{
	uint64_t by_cause[LOSS_CAUSE_COUNT];
	uint64_t total = 0;
	uint64_t explained = 0;

	memcpy(by_cause, counts->lost_by_cause, sizeof(by_cause));
	by_cause[LOSS_UNWRITTEN] += counts->unwritten;
	for (size_t i = 0; i < MOST_CHANNELS; i++)
		total += counts->lost[i];
	for (size_t i = 0; i < LOSS_CAUSE_COUNT; i++)
		explained += by_cause[i];
	if (!total)
		return false;
	/* The losses with no cause are the kernel's. */
	by_cause[LOSS_BUFFER_FULL] += total - MIN(total, explained);
	const char *verb = total == 1 ? " was" : "s were";

	for (size_t i = LOSS_NONE + 1; i < LOSS_CAUSE_COUNT; i++) {
		if (by_cause[i] != total)
			continue;
		message("%" PRIu64 " event%s discarded because %s", total, verb, causes[i]);
		return true;
	}
	message("%" PRIu64 " event%s discarded", total, verb);
	for (size_t i = LOSS_NONE + 1; i < LOSS_CAUSE_COUNT; i++) {
		if (by_cause[i])
			message("  %" PRIu64 " because %s", by_cause[i], causes[i]);
	}
	return true;
}

static bool report_untraced(const struct untraced_list *list)
{
	for (size_t i = 0; i < MIN(list->count, MOST_NAMED_UNTRACED); i++)
		message("pid %d (%s) went untraced: %s", list->first[i].pid, list->first[i].name,
			loss_cause_of_untraced(list->first[i].cause));
	if (list->is_unknown)
		message("whether a program went untraced is unknown, since other processes hold "
			"all the sockets @" NOTICE_SOCKET_PREFIX "*");
	if (list->count > MOST_NAMED_UNTRACED)
		message("at least %" PRIu64 " more went untraced",
			list->count - MOST_NAMED_UNTRACED);
	return list->count || list->is_unknown;
}

bool report_losses(const struct drainer_reply *counts)
{
	ctf_report_session_steps(&counts->clock_steps);
	bool has_discarded = report_discarded(counts);

	return report_untraced(&counts->untraced) || has_discarded;
}
