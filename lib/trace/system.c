#include "trace/system.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#define TABLE_SHARE 128
/* PROC_TIME_INIT_INO */
#define INITIAL_TIME_NAMESPACE 0xEFFFFFFAU

enum {
	UNLOCKED,
	LOCKED,
	CONTENDED
};

void close_at(const int *fd)
{
	KEEP_ERRNO;

	if (*fd >= 0)
		syscall(SYS_close, *fd);
}

void restore_errno(const int *kept)
{
	errno = *kept;
}

bool read_text(const char *path, char *text, size_t size)
{
	AUTO_CLOSE int fd = open_at(AT_FDCWD, path, O_RDONLY);
	long count = fd < 0 ? -1 : syscall(SYS_read, fd, text, size - 1);

	text[count > 0 ? count : 0] = '\0';
	return count > 0;
}

uint64_t resource_limit(int resource)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) ? RLIM_INFINITY : limit.rlim_cur;
}

size_t reservable_size(size_t size)
{
	return whole_pages(smaller(size, resource_limit(RLIMIT_AS) / TABLE_SHARE));
}

void *reserve(int fd, size_t size)
{
	void *start =
		mmap(NULL, size, PROT_NONE,
		     fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED, fd, 0);

	return start == MAP_FAILED ? NULL : start;
}

/* Before Linux 5.14: a futex operation writes to each page, and fails where a store gets SIGBUS. */
static bool touch_pages(char *start, const char *end)
{
	for (char *page = start; page < end; page += SHARED_PAGE) {
		if (syscall(SYS_futex, page, FUTEX_WAKE_OP, 0, NULL, page,
			    FUTEX_OP(FUTEX_OP_ADD, 0, 0, 0)) < 0)
			return false;
	}
	return true;
}

bool populate(void *start, size_t size)
{
	size_t page_size = (size_t)getpagesize();
	size_t lead = (uintptr_t)start % page_size;
	char *first = (char *)start - lead;

	return !mprotect(first, size + lead, PROT_READ | PROT_WRITE) &&
	       (!madvise(first, size + lead, MADV_POPULATE_WRITE) ||
		(errno == EINVAL && touch_pages(first, first + lead + size)));
}

bool populate_up_to(void *start, size_t *backed, size_t wanted)
{
	wanted = whole_pages(wanted);
	if (wanted <= *backed)
		return true;
	if (!populate((char *)start + *backed, wanted - *backed))
		return false;
	*backed = wanted;
	return true;
}

static uint64_t clock_offset;

void find_clock_offset(void)
{
	struct stat own;
	struct stat of_children;
	char text[sizeof("monotonic -9223372036854775808 999999999")] = "";
	const char *rest = text;

	/*
	 * timens_offsets describes the children's namespace. If ours differs, the old offset holds.
	 */
	if (stat("/proc/self/ns/time", &own) || own.st_ino == INITIAL_TIME_NAMESPACE ||
	    stat("/proc/self/ns/time_for_children", &of_children) ||
	    own.st_ino != of_children.st_ino ||
	    !read_text("/proc/self/timens_offsets", text, sizeof(text)))
		return;
	uint64_t seconds = take_number(&rest);

	STORE(clock_offset, seconds * NANOSECONDS_A_SECOND + take_number(&rest));
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec time = { 0 };

	clock_gettime(clock, &time);
	return (uint64_t)time.tv_sec * NANOSECONDS_A_SECOND + (uint64_t)time.tv_nsec;
}

uint64_t monotonic_time(void)
{
	return read_clock(CLOCK_MONOTONIC) - LOAD(clock_offset);
}

uint64_t thread_cpu_time(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

void pause_for(uint64_t nanoseconds)
{
	syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = (long)nanoseconds }, NULL);
}

void signals_block(sigset_t *earlier)
{
	sigset_t all;

	sigfillset(&all);
	/* A seccomp sandbox emulates some system calls in a SIGSYS handler. */
	sigdelset(&all, SIGSYS);
	pthread_sigmask(SIG_BLOCK, &all, earlier);
}

void signals_restore(const sigset_t *earlier)
{
	pthread_sigmask(SIG_SETMASK, earlier, NULL);
}

void lock_acquire(uint32_t *lock, sigset_t *earlier)
{
	uint32_t expected = UNLOCKED;

	signals_block(earlier);
	if (__atomic_compare_exchange_n(lock, &expected, LOCKED, false, __ATOMIC_ACQUIRE,
					__ATOMIC_RELAXED))
		return;
	while (__atomic_exchange_n(lock, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED)
		syscall(SYS_futex, lock, FUTEX_WAIT_PRIVATE, CONTENDED, NULL);
}

void lock_release(uint32_t *lock, const sigset_t *earlier)
{
	if (__atomic_exchange_n(lock, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED)
		syscall(SYS_futex, lock, FUTEX_WAKE_PRIVATE, 1);
	signals_restore(earlier);
}
