#include "linux/kprobe_event.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "linux/guard.h"
#include "linux/tracefs.h"

#define GROUP "sonde"
/* The maxactive of kretprobes: in all, and of one function. */
#define CALL_BUDGET 65536
#define FEWEST_CALLS 64
#define MOST_CALLS 4096

struct kprobe_event {
	int tracefs;
	struct guard guard;
	char *name;
	size_t call_count; /* 0 for entries */
};

/* Removes the events of a Sonde that was killed with its guard. The kernel keeps those in use. */
static void remove_orphans(int tracefs)
{
	const char *start = ":" GROUP "/fbt_";
	LOCAL_BUFFER(text);

	file_read_trusted(tracefs, "kprobe_events", &text);
	for (const char *name = buffer_text(&text); (name = strstr(name, start)); name++) {
		AUTO_FREE char *removal = string_format("-%.*s\n", (int)strcspn(name, " "), name);

		if (kill((pid_t)strtol(name + strlen(start), NULL, 10), 0) && errno == ESRCH)
			tracefs_write(tracefs,
				      (struct tracefs_setting){ "kprobe_events", removal });
	}
}

struct error *kprobe_event_create(bool is_return, size_t count, struct kprobe_event **result)
{
	struct kprobe_event *event = *result = NEW(struct kprobe_event);

	event->tracefs = -1;
	/* The pid alone could also be that of a Sonde in another namespace. */
	event->name = string_format("fbt_%d_%" PRIx64, getpid(), clock_now());
	if (is_return)
		event->call_count = MIN(MAX(CALL_BUDGET / MAX(count, 1), FEWEST_CALLS), MOST_CALLS);
	AUTO_FREE char *removal = string_format("-:" GROUP "/%s\n", event->name);

	TRY(tracefs_open(&event->tracefs));
	remove_orphans(event->tracefs);
	const struct tracefs_setting undoing[] = { { "kprobe_events", removal }, { 0 } };

	return guard_init(&event->guard, event->tracefs, tracefs_restore, undoing);
}

void kprobe_event_destroy(struct kprobe_event *event)
{
	if (!event)
		return;
	guard_deinit(&event->guard);
	file_close(&event->tracefs);
	free(event->name);
	free(event);
}

bool kprobe_event_add(struct kprobe_event *event, const char *function)
{
	AUTO_FREE char *kind =
		event->call_count ? string_format("r%zu", event->call_count) : string_format("p");
	AUTO_FREE char *line = string_format("%s:" GROUP "/%s %s\n", kind, event->name, function);

	return tracefs_write(event->tracefs, (struct tracefs_setting){ "kprobe_events", line });
}

struct error *kprobe_event_attach(struct kprobe_event *event, int program, int *link)
{
	AUTO_FREE char *name = string_format(GROUP ":%s", event->name);

	return tracefs_attach(name, program, link);
}

/* Each function has a line in kprobe_profile that reads " EVENT HITS MISSES". */
uint64_t kprobe_event_count_missed_returns(const struct kprobe_event *event)
{
	LOCAL_BUFFER(text);
	uint64_t count = 0;

	if (!event->call_count || !file_read_trusted(event->tracefs, "kprobe_profile", &text))
		return 0;
	for (char *rest = buffer_text(&text); (rest = strstr(rest, event->name));) {
		strtoull(rest + strlen(event->name), &rest, 10);
		count += strtoull(rest, &rest, 10);
	}
	return count;
}
