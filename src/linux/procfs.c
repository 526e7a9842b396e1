#include "linux/procfs.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/parse.h"
#include "base/text.h"
#include "base/time_namespace.h"
#include "linux/pid_namespace.h"
#include "linux/system.h"

/* In /proc/PID/stat, counted from the field after the name. */
#define PARENT_FIELD 2
#define FLAGS_FIELD 7
#define CPU_FIELD 37
#define FLAG_EXITING 4
#define FLAG_KERNEL_THREAD 0x200000
/* Below any program, so that a mapping here is the first in the list. */
#define LOW_ADDRESS MIB

char *procfs_path(int32_t tid, const char *name)
{
	int32_t number = pid_to_proc(tid);
	char *rest;

	if (!text_starts_with(name, "task/"))
		return string_format("/proc/%d/%s", number, name);
	int32_t thread = (int32_t)strtol(name + strlen("task/"), &rest, 10);

	return string_format("/proc/%d/task/%d%s", number,
			     thread == tid ? number : pid_to_proc(thread), rest);
}

char *procfs_mapping_path(int32_t tid, const struct mapped_range *range)
{
	AUTO_FREE char *name = string_format("map_files/%" PRIx64 "-%" PRIx64, range->start,
					     range->start + range->size);

	return procfs_path(tid, name);
}

static uint64_t inode_of(int32_t tid, const char *name)
{
	AUTO_FREE char *path = procfs_path(tid, name);
	struct stat status;

	return stat(path, &status) ? 0 : status.st_ino;
}

uint64_t procfs_mount_namespace(int32_t tid)
{
	return inode_of(tid, "ns/mnt");
}

uint64_t procfs_pid_namespace(int32_t tid)
{
	return inode_of(tid, "ns/pid");
}

uint64_t procfs_user_namespace(int32_t tid)
{
	return inode_of(tid, "ns/user");
}

bool procfs_read(int32_t tid, const char *name, struct buffer *contents)
{
	AUTO_FREE char *path = procfs_path(tid, name);

	return file_read_trusted(AT_FDCWD, path, contents);
}

static void list_numbers(const char *path, id_vector *numbers)
{
	DIR *directory = opendir(path);
	uint64_t number;

	if (!directory)
		return;
	for (struct dirent *entry; (entry = readdir(directory));) {
		int32_t id =
			parse_unsigned(entry->d_name, &number) ? pid_from_proc((int32_t)number) : 0;

		if (id)
			vector_push(numbers, (uint32_t)id);
	}
	closedir(directory);
}

void procfs_list_processes(id_vector *pids)
{
	list_numbers("/proc", pids);
}

void procfs_list_threads(int32_t pid, id_vector *tids)
{
	AUTO_FREE char *path = procfs_path(pid, "task");

	list_numbers(path, tids);
}

static long last_number_on_line(const char *text)
{
	const char *last = text + strcspn(text, "\n");

	while (last > text && last[-1] != '\t')
		last--;
	return strtol(last, NULL, 10);
}

int32_t procfs_inner_id(int32_t tid)
{
	LOCAL_BUFFER(status);
	const char *ids = procfs_read(tid, "status", &status)
				  ? system_field(buffer_text(&status), "NSpid")
				  : NULL;

	return ids ? (int32_t)last_number_on_line(ids) : 0;
}

bool procfs_status(int32_t tid, struct task_status *status)
{
	LOCAL_BUFFER(contents);

	if (!procfs_read(tid, "status", &contents))
		return false;
	const char *text = buffer_text(&contents);
	const char *state = system_field(text, "State");
	const char *pid = system_field(text, "Tgid");
	const char *inner_pids = system_field(text, "NStgid");
	const char *uids = system_field(text, "Uid");

	if (!state || !pid || !uids)
		return false;
	*status = (struct task_status){
		.pid = pid_from_proc((int32_t)last_number_on_line(pid)),
		.inner_pid = (int32_t)last_number_on_line(inner_pids ? inner_pids : pid),
		.uid = (uint32_t)last_number_on_line(uids), /* the one that owns new files */
		.is_running = *state != 'Z' && *state != 'X',
	};
	return true;
}

bool procfs_process_is_running(int32_t pid)
{
	CLEANUP(free_pointer_at) id_vector tids = { 0 };
	struct task_status status;

	if (!procfs_status(pid, &status))
		return false;
	if (!status.is_running)
		procfs_list_threads(pid, &tids);
	return status.is_running || tids.count > 1;
}

bool procfs_thread_name(int32_t tid, struct buffer *name)
{
	if (!procfs_read(tid, "comm", name) || !name->size)
		return false;
	name->size--; /* the newline */
	return true;
}

/* A thread's own file: its process's adds up all threads each time that it is read. */
static bool read_stat(int32_t tid, struct buffer *contents)
{
	AUTO_FREE char *name = string_format("task/%d/stat", tid);

	return procfs_read(tid, name, contents);
}

/* "" if there is none. */
static const char *stat_field(struct buffer *contents, int number)
{
	const char *field = strrchr(buffer_text(contents), ')');

	for (int i = 0; field && i < number; i++)
		field = strchr(field + 1, ' ');
	return field ? field + 1 : "";
}

bool procfs_stat_number(int32_t tid, int number, uint64_t *value)
{
	LOCAL_BUFFER(contents);
	const char *field = read_stat(tid, &contents) ? stat_field(&contents, number) : "";

	*value = strtoull(field, NULL, 10);
	return *field;
}

static bool is_socket(int32_t tid, unsigned long long fd)
{
	AUTO_FREE char *name = string_format("fd/%llu", fd);
	AUTO_FREE char *path = procfs_path(tid, name);
	char target[sizeof("socket:")] = "";

	return readlink(path, target, sizeof(target) - 1) > 0 && !strcmp(target, "socket:");
}

bool procfs_blocked_thread(int32_t tid, struct blocked_thread *blocked)
{
	LOCAL_BUFFER(contents);

	if (!read_stat(tid, &contents))
		return false;
	char state = (char)toupper(*stat_field(&contents, 1));

	if (!state || !strchr("SDTI", state))
		return false;
	*blocked = (struct blocked_thread){ .state = state,
					    .system_call = -1,
					    .cpu = (uint32_t)strtoul(
						    stat_field(&contents, CPU_FIELD), NULL, 10) };
	if (procfs_read(tid, "wchan", &contents))
		snprintf(blocked->function, sizeof(blocked->function), "%s",
			 buffer_text(&contents));
	/* It reads "NUMBER ARGUMENT... SP PC", or "running". */
	char *last = procfs_read(tid, "syscall", &contents) ? strrchr(buffer_text(&contents), ' ')
							    : NULL;
	char *before = last ? memrchr(contents.data, ' ', (size_t)(last - contents.data)) : NULL;

	if (before) {
		blocked->system_call = strtol(contents.data, NULL, 10);
		blocked->sp = strtoull(before, NULL, 16);
		blocked->pc = strtoull(last, NULL, 16);
		blocked->names_socket =
			is_socket(tid, strtoull(strchr(contents.data, ' '), NULL, 16));
	}
	return true;
}

bool procfs_is_kernel_thread(int32_t tid)
{
	uint64_t flags;

	return procfs_stat_number(tid, FLAGS_FIELD, &flags) && flags & FLAG_KERNEL_THREAD;
}

char procfs_state(int32_t tid, uint32_t *parent)
{
	LOCAL_BUFFER(contents);

	if (!read_stat(tid, &contents))
		return 0;
	*parent = (uint32_t)pid_from_proc(
		(int32_t)strtol(stat_field(&contents, PARENT_FIELD), NULL, 10));
	return *stat_field(&contents, 1);
}

bool procfs_task_goes_on(int32_t tid)
{
	uint64_t flags;

	return procfs_stat_number(tid, FLAGS_FIELD, &flags) && !(flags & FLAG_EXITING);
}

uint64_t procfs_start_time(int32_t tid)
{
	uint64_t ticks;

	if (!procfs_stat_number(tid, PROCFS_START_TIME, &ticks))
		return 0;
	/* The kernel gives the ticks as of the reader's time namespace, like CLOCK_BOOTTIME. */
	return clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) +
	       ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

int64_t procfs_clock_offset(int32_t tid)
{
	AUTO_FREE char *folder = procfs_path(tid, "");

	return time_namespace_offset(folder);
}

int procfs_open_root(int32_t tid)
{
	AUTO_FREE char *path = procfs_path(tid, "root");

	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* A line reads "55d0-55d4 r-xp 00002000 fe:01 1835 /usr/bin/cat". */
static bool parse_mapping(char *line, struct mapped_range *range)
{
	const size_t permissions_length = strlen(" r-xp");
	char *rest;

	*range = (struct mapped_range){ .start = strtoull(line, &rest, 16) };
	if (*rest != '-')
		return false;
	range->size = strtoull(rest + 1, &rest, 16) - range->start;
	if (strlen(rest) < permissions_length)
		return false;
	range->is_executable = rest[3] == 'x';
	range->offset = strtoull(rest + permissions_length, &rest, 16);
	unsigned major_number = (unsigned)strtoul(rest, &rest, 16);

	if (*rest != ':')
		return false;
	range->device = makedev(major_number, (unsigned)strtoul(rest + 1, &rest, 16));
	range->inode = strtoull(rest, &rest, 10);
	range->path = rest + strspn(rest, " ");
	return true;
}

static bool each_range(int32_t tid, bool only_executable, mapping_visitor visit, void *context)
{
	LOCAL_BUFFER(contents);
	struct mapped_range range;
	bool found = false;
	char *rest = NULL;

	if (!procfs_read(tid, "maps", &contents))
		return false;
	for (char *line = strtok_r(buffer_text(&contents), "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		if (!parse_mapping(line, &range) || (only_executable && !range.is_executable))
			continue;
		visit(context, &range);
		found = true;
	}
	errno = 0;
	return found;
}

bool procfs_each_mapping(int32_t tid, mapping_visitor visit, void *context)
{
	return each_range(tid, true, visit, context);
}

bool procfs_each_range(int32_t tid, mapping_visitor visit, void *context)
{
	return each_range(tid, false, visit, context);
}

bool procfs_describe_mapping(int fd, struct mapped_range *range)
{
	void *probe = mmap((void *)LOW_ADDRESS, 1, PROT_NONE, MAP_PRIVATE, fd, 0);

	if (probe == MAP_FAILED)
		return false;
	FILE *maps = fopen("/proc/self/maps", "re");
	AUTO_FREE char *line = NULL;
	size_t room = 0;
	bool found = false;

	while (maps && !found && getline(&line, &room, maps) > 0)
		found = parse_mapping(line, range) && range->start == (uintptr_t)probe;
	range->path = NULL;
	if (maps)
		fclose(maps);
	munmap(probe, 1);
	return found;
}
