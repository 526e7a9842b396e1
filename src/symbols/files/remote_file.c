/*
 * A thread that waits for a FUSE daemon cannot be killed, and its process cannot end. Opening,
 * stat(), a page fault and even close() all wait. So Sonde itself never has such a file open: a
 * process of its own copies the file to a memfd, and reports each step through a socket. That
 * process holds none of Sonde's descriptors, is never waited for, and ends when it finds the socket
 * closed.
 *
 * A mount whose copier has fallen silent is not asked again until that copier speaks. So a hung
 * mount costs one wait and one process, however many binaries are on it.
 */
#include "symbols/files/remote_file.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "linux/system.h"
#include "symbols/elf/elf_file.h"

#define COPIER_NAME "sonde-copier"
#define COPY_STEP (128 * KIB)
/* One copy takes at most this part of the memory that is available. */
#define MEMORY_DIVISOR 8
#define OPEN_TIMEOUT (10 * SECOND)

enum {
	ROOT_FD,
	COPY_FD,
	REPORTS_FD,
	FIRST_FREE_FD,
};

struct report {
	enum remote_stage stage;
	int failure;
	struct stat status;
};

struct hung_mount {
	remote_mount mount;
	int reports;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(struct hung_mount) hung_mounts;
static VECTOR(pid_t) unreaped;

struct copier {
	int original;
	uint64_t allowance; /* in bytes */
	struct report report;
};

static void send_report(struct copier *copier, int failure)
{
	struct report report = copier->report;

	report.failure = failure;
	if (write(REPORTS_FD, &report, sizeof(report)) < 0 || failure)
		_exit(0);
}

static void copy_part(struct copier *copier, uint64_t offset, uint64_t end)
{
	static char bytes[COPY_STEP];

	end = MIN(end, (uint64_t)copier->report.status.st_size);
	if (offset < end &&
	    __builtin_sub_overflow(copier->allowance, end - offset, &copier->allowance))
		send_report(copier, EFBIG);
	while (offset < end) {
		ssize_t size =
			pread(copier->original, bytes, MIN(end - offset, COPY_STEP), (off_t)offset);

		if (size <= 0 || pwrite(COPY_FD, bytes, (size_t)size, (off_t)offset) != size)
			send_report(copier, size ? errno : ESTALE);
		offset += (uint64_t)size;
		send_report(copier, 0);
	}
}

static void finish_stage(struct copier *copier, enum remote_stage stage)
{
	const struct stat *before = &copier->report.status;
	struct stat now;

	if (fstat(copier->original, &now) || now.st_size != before->st_size ||
	    nanoseconds_of(now.st_ctim) != nanoseconds_of(before->st_ctim))
		send_report(copier, ESTALE);
	copier->report.stage = stage;
	send_report(copier, 0);
}

/* The one run of DWARF sections, which unwinding does not need. Linkers put them side by side. */
static void find_dwarf(const struct elf_file *file, uint64_t *start, uint64_t *end)
{
	uint64_t run_start = 0;

	*start = *end = 0;
	vector_each(section, &file->sections) {
		const GElf_Shdr *header = &section->header;

		if (!text_starts_with(section->name, ".debug_") ||
		    !strcmp(section->name, ".debug_frame")) {
			run_start = 0;
			continue;
		}
		run_start = run_start ? run_start : header->sh_offset;
		if (header->sh_offset >= run_start &&
		    header->sh_offset + header->sh_size - run_start > *end - *start) {
			*start = run_start;
			*end = header->sh_offset + header->sh_size;
		}
	}
}

static uint64_t available_memory(void)
{
	LOCAL_BUFFER(text);

	(void)file_read_trusted(AT_FDCWD, "/proc/meminfo", &text);
	const char *field = system_field(buffer_text(&text), "MemAvailable");

	return field ? strtoull(field, NULL, 10) * KIB : UINT64_MAX;
}

/* Copies a text file such as a perf map, to which a JIT may go on appending. */
static void copy_text(struct copier *copier, uint64_t start)
{
	copier->report.stage = REMOTE_OPENED;
	copy_part(copier, start, UINT64_MAX);
	copier->report.stage = REMOTE_HAS_ALL;
	send_report(copier, 0);
}

static void follow_text(struct copier *copier, uint64_t start)
{
	const uint64_t allowance = copier->allowance;
	char request;

	while (read(REPORTS_FD, &request, 1) == 1) {
		if (fstat(copier->original, &copier->report.status))
			send_report(copier, errno);
		copier->allowance = allowance;
		copy_text(copier, start);
		start = MAX(start, (uint64_t)copier->report.status.st_size);
	}
}

static void copy_elf(struct copier *copier)
{
	const struct elf_file *file = elf_file_create(copier->original);
	uint64_t dwarf_start = 0;
	uint64_t dwarf_end = 0;

	if (file) {
		find_dwarf(file, &dwarf_start, &dwarf_end);
		copy_part(copier, 0, dwarf_start);
		copy_part(copier, dwarf_end, UINT64_MAX);
	}
	finish_stage(copier, REMOTE_HAS_CODE);
	copy_part(copier, dwarf_start, dwarf_end);
	finish_stage(copier, REMOTE_HAS_ALL);
}

static void copy(const struct remote_request *request)
{
	uint64_t allowance = available_memory() / MEMORY_DIVISOR;
	int original =
		request->opener(request->root == OWN_ROOT ? OWN_ROOT : ROOT_FD, request->context);
	struct copier copier = { original, allowance, .report.stage = REMOTE_OPENED };

	if (original < 0 || fstat(original, &copier.report.status) ||
	    (!request->follows && ftruncate(COPY_FD, copier.report.status.st_size))) {
		copier.report.stage = REMOTE_STARTED;
		send_report(&copier, errno);
	}
	send_report(&copier, 0);
	if (request->follows)
		follow_text(&copier, request->text_start);
	else if (request->is_text)
		copy_text(&copier, request->text_start);
	else
		copy_elf(&copier);
}

/* Leaves the process with these three descriptors alone. */
static void keep_descriptors(int root, int copy_fd, int reports)
{
	int kept[FIRST_FREE_FD] = { root, copy_fd, reports };

	for (int i = 0; i < FIRST_FREE_FD; i++)
		kept[i] = fcntl(kept[i], F_DUPFD, FIRST_FREE_FD);
	for (int i = 0; i < FIRST_FREE_FD; i++) {
		if (dup2(kept[i], i) < 0)
			close(i);
	}
	closefrom(FIRST_FREE_FD);
}

/* Also reaps the earlier copiers that have ended. */
static void remember_copier(pid_t process)
{
	size_t kept = 0;

	pthread_mutex_lock(&lock);
	vector_each(earlier, &unreaped) {
		if (!waitpid(*earlier, NULL, WNOHANG))
			unreaped.items[kept++] = *earlier;
	}
	unreaped.count = kept;
	vector_push(&unreaped, process);
	pthread_mutex_unlock(&lock);
}

/* Returns 0 or an errno. */
static int start_copier(struct remote_file *file, const struct remote_request *request)
{
	int ends[2];

	file->copy = memfd_create("sonde", MFD_CLOEXEC);
	if (file->copy < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return errno;
	AUTO_CLOSE int copiers_end = ends[1];
	pid_t process = fork();

	file->reports = ends[0];
	if (process < 0)
		return errno;
	if (process) {
		remember_copier(process);
		return 0;
	}
	keep_descriptors(request->root, file->copy, copiers_end);
	prctl(PR_SET_NAME, COPIER_NAME);
	copy(request);
	_exit(0);
}

static bool has_report(int reports, uint64_t timeout)
{
	struct timespec limit = { (time_t)(timeout / SECOND), (long)(timeout % SECOND) };

	return ppoll(&(struct pollfd){ .fd = reports, .events = POLLIN }, 1, &limit, NULL) > 0;
}

static bool still_hangs(remote_mount mount)
{
	bool hangs = false;
	size_t kept = 0;

	pthread_mutex_lock(&lock);
	vector_each(hung, &hung_mounts) {
		if (has_report(hung->reports, 0)) {
			close(hung->reports);
			continue;
		}
		hangs |= hung->mount == mount;
		hung_mounts.items[kept++] = *hung;
	}
	hung_mounts.count = kept;
	pthread_mutex_unlock(&lock);
	return hangs;
}

static void give_up(struct remote_file *file)
{
	file->failure = ETIMEDOUT;
	pthread_mutex_lock(&lock);
	vector_push(&hung_mounts, { file->mount, file_take(&file->reports) });
	pthread_mutex_unlock(&lock);
}

struct remote_file *remote_file_create(struct remote_request request)
{
	struct remote_file *file = NEW(struct remote_file);

	*file = (struct remote_file){ .mount = request.mount, .copy = -1, .reports = -1 };
	file->follows = request.follows;
	file->failure = still_hangs(request.mount) ? ETIMEDOUT : start_copier(file, &request);
	file->heard_at = clock_now();
	return file;
}

void remote_file_destroy(struct remote_file *file)
{
	if (!file)
		return;
	file_close(&file->copy);
	file_close(&file->reports);
	free(file);
}

static void take_report(struct remote_file *file)
{
	struct report report;

	if (read(file->reports, &report, sizeof(report)) != sizeof(report))
		report = (struct report){ file->stage, EIO, file->status };
	file->stage = report.stage;
	file->failure = report.failure;
	file->status = report.status;
	file->heard_at = clock_now();
	if (file->failure || (file->stage == REMOTE_HAS_ALL && !file->follows))
		file_close(&file->reports);
}

void remote_file_catch_up(struct remote_file *file)
{
	file->stage = MIN(file->stage, REMOTE_OPENED);
	file->heard_at = clock_now();
	if (!file->failure && still_hangs(file->mount))
		file->failure = ETIMEDOUT;
	/* A copier that has failed has left its report. */
	if (!file->failure)
		(void)send(file->reports, "", 1, MSG_NOSIGNAL);
}

int remote_file_await(struct remote_file *file, enum remote_stage stage, uint64_t timeout)
{
	uint64_t deadline = clock_now() + timeout;

	while (file->stage < stage && !file->failure) {
		uint64_t now = clock_now();
		uint64_t stalls_at = file->heard_at + REMOTE_STALL_LIMIT;
		uint64_t until = MIN(deadline, stalls_at);

		if (has_report(file->reports, until - MIN(until, now)))
			take_report(file);
		else if (now >= stalls_at)
			give_up(file);
		else if (now >= deadline)
			return EINPROGRESS;
	}
	return file->stage < stage ? file->failure : 0;
}

static int open_path(int root, const void *path)
{
	return file_open_regular(root, path, FOLLOW_LINKS);
}

static remote_mount mount_of(int root, remote_mount mount, const char *path)
{
	if (root == OWN_ROOT)
		(void)mounts_find_remote(0, path, &mount);
	return mount ? mount : mounts_by_walking(root, path);
}

bool remote_file_answers(int root, const char *path)
{
	remote_mount mount = mount_of(root, LOCAL_MOUNT, path);

	if (mount == LOCAL_MOUNT)
		return true;
	struct remote_file *file = remote_file_create((struct remote_request){
		mount, root, open_path, path, true, .text_start = UINT64_MAX });
	int failure = remote_file_await(file, REMOTE_OPENED, OPEN_TIMEOUT);

	remote_file_destroy(file);
	return failure != ETIMEDOUT;
}

int remote_file_open_original(int root, const char *path)
{
	return remote_file_answers(root, path) ? open_path(root, path) : -1;
}

int remote_file_open(int root, remote_mount mount, const char *path, enum remote_stage stage)
{
	mount = mount_of(root, mount, path);
	if (mount == LOCAL_MOUNT)
		return open_path(root, path);
	struct remote_file *file = remote_file_create(
		(struct remote_request){ mount, root, open_path, .context = path });
	int failure = remote_file_await(file, stage, OPEN_TIMEOUT);
	int fd = failure ? -1 : file_take(&file->copy);

	remote_file_destroy(file);
	errno = failure;
	return fd;
}
