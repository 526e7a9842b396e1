#include "linux/tracefs.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "linux/perf_events.h"

#define PAUSE_MICROSECONDS 10000
#define MOST_TRIES 60000

static int mount_privately(void)
{
	AUTO_CLOSE int context = fsopen("tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC, 0);
}

struct error *tracefs_open(int *directory)
{
	static const char *const places[] = { "/sys/kernel/tracing", "/sys/kernel/debug/tracing" };

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		*directory = open(places[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (*directory >= 0 && !faccessat(*directory, "events", X_OK, AT_EACCESS))
			return NULL;
		file_close(directory);
	}
	*directory = mount_privately();
	if (*directory >= 0)
		return NULL;
	if (errno == ENODEV)
		return error_create("this kernel was built without tracepoints; use a software "
				    "event such as cpu-clock");
	return error_create("this user may not read the list of tracepoints in %s; run with sudo",
			    places[0]);
}

bool tracefs_read(const char *path, struct buffer *text)
{
	AUTO_CLOSE int directory = -1;

	return !error_discard(tracefs_open(&directory)) && file_read_trusted(directory, path, text);
}

static char *event_path(const char *name, const char *file)
{
	int group_length = (int)strcspn(name, ":");
	const char *event = name + group_length + 1;

	return string_format("events/%.*s/%.*s/%s", group_length, name, (int)strcspn(event, ":"),
			     event, file);
}

struct error *tracefs_event_id(const char *name, uint64_t *id)
{
	AUTO_FREE char *path = event_path(name, "id");
	AUTO_CLOSE int directory = -1;
	LOCAL_BUFFER(text);

	TRY(tracefs_open(&directory));
	if (file_read_trusted(directory, path, &text)) {
		*id = strtoull(buffer_text(&text), NULL, 10);
		/* The kernel numbers its events from 1. */
		return *id ? NULL
			   : error_create("tracefs gives no id for the tracepoint %s; leave it out",
					  name);
	}
	if (errno == EACCES)
		return error_create("this user may not read the tracepoint %s; run with sudo",
				    name);
	return error_usage(
		"unknown event '%s'; `sonde list tracepoint` shows this kernel's tracepoints",
		name);
}

bool tracefs_read_format(const char *name, struct buffer *text)
{
	AUTO_FREE char *path = event_path(name, "format");

	return tracefs_read(path, text);
}

struct error *tracefs_attach(const char *name, int program, int *link)
{
	uint64_t id = 0;

	TRY(tracefs_event_id(name, &id));
	struct perf_event_attr attributes = perf_attributes(PERF_TYPE_TRACEPOINT, id);
	/* The event stays disabled, and its BPF program runs all the same. */
	AUTO_CLOSE int event = perf_open(&attributes, (struct perf_scope){ 0 }, ANY_CPU);

	if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program))
		return error_advise(error_system(errno, "cannot attach to %s", name),
				    "leave that probe out");
	*link = file_take(&event);
	return NULL;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

struct error *tracefs_list(const char *pattern, struct arena *arena, text_vector *names)
{
	AUTO_CLOSE int directory = -1;
	LOCAL_BUFFER(text);
	char *rest = NULL;

	TRY(tracefs_open(&directory));
	if (!file_read_trusted(directory, "available_events", &text))
		return error_advise(error_system(errno, "cannot list the tracepoints"),
				    "run with sudo");
	for (char *name = strtok_r(buffer_text(&text), "\n", &rest); name;
	     name = strtok_r(NULL, "\n", &rest)) {
		if (!fnmatch(pattern, name, 0))
			vector_push(names, arena_copy_text(arena, name, strlen(name)));
	}
	vector_sort(names, compare_names);
	return NULL;
}

bool tracefs_write(int directory, struct tracefs_setting setting)
{
	int manner = strcmp(setting.file, "kprobe_events") != 0 ? O_TRUNC : O_APPEND;
	AUTO_CLOSE int fd = openat(directory, setting.file, O_WRONLY | O_CLOEXEC | manner);
	size_t length = strlen(setting.value);

	return fd >= 0 && file_write_all(fd, setting.value, length) == length;
}

/* ftrace's files give EBUSY until all of a dying Sonde's descriptors are closed. */
void tracefs_restore(int directory, const void *settings)
{
	size_t tries = 0;

	for (const struct tracefs_setting *setting = settings; setting->file; setting++) {
		while (!tracefs_write(directory, *setting) && errno == EBUSY &&
		       tries++ < MOST_TRIES)
			usleep(PAUSE_MICROSECONDS);
	}
}
