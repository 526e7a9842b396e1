#include "trace/system.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
	UNLOCKED,
	LOCKED,
	CONTENDED
};

void close_at(const int *fd)
{
	if (*fd >= 0)
		syscall(SYS_close, *fd);
}

void restore_errno(const int *kept)
{
	errno = *kept;
}

void *reserve(int fd, size_t size)
{
	void *start =
		mmap(NULL, size, PROT_NONE,
		     fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED, fd, 0);

	return start == MAP_FAILED ? NULL : start;
}

/* Before Linux 5.14: the kernel's own write fails where the program's would raise a signal. */
static bool touch_pages(char *start, const char *end)
{
	for (char *page = start; page < end; page += SHARED_PAGE) {
		if (syscall(SYS_futex, page, FUTEX_WAKE_OP, 0, NULL, page,
			    FUTEX_OP(FUTEX_OP_ADD, 0, 0, 0)) < 0)
			return false;
	}
	return true;
}

bool back(void *start, size_t size)
{
	size_t page_size = (size_t)getpagesize();
	size_t lead = (uintptr_t)start % page_size;
	char *first = (char *)start - lead;

	return !mprotect(first, size + lead, PROT_READ | PROT_WRITE) &&
	       (!madvise(first, size + lead, MADV_POPULATE_WRITE) ||
		(errno == EINVAL && touch_pages(first, first + lead + size)));
}

bool back_up_to(void *start, size_t *backed, size_t wanted)
{
	wanted = (wanted + SHARED_PAGE - 1) / SHARED_PAGE * SHARED_PAGE;
	if (wanted <= *backed)
		return true;
	if (!back((char *)start + *backed, wanted - *backed))
		return false;
	*backed = wanted;
	return true;
}

uint64_t monotonic_time(void)
{
	struct timespec time = { 0 };

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * NANOSECONDS_A_SECOND + (uint64_t)time.tv_nsec;
}

void pause_for(uint64_t nanoseconds)
{
	syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = (long)nanoseconds }, NULL);
}

char *put_number(char *at, uint64_t number, unsigned base)
{
	if (number >= base)
		at = put_number(at, number / base, base);
	*at++ = "0123456789abcdef"[number % base];
	*at = '\0';
	return at;
}

void lock_take(uint32_t *lock, sigset_t *earlier)
{
	uint32_t expected = UNLOCKED;
	sigset_t all;

	sigfillset(&all);
	/* A sandbox answers some system calls through this one. */
	sigdelset(&all, SIGSYS);
	pthread_sigmask(SIG_BLOCK, &all, earlier);
	if (__atomic_compare_exchange_n(lock, &expected, LOCKED, false, __ATOMIC_ACQUIRE,
					__ATOMIC_RELAXED))
		return;
	while (__atomic_exchange_n(lock, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED)
		syscall(SYS_futex, lock, FUTEX_WAIT_PRIVATE, CONTENDED, NULL);
}

void lock_give(uint32_t *lock, const sigset_t *earlier)
{
	if (__atomic_exchange_n(lock, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED)
		syscall(SYS_futex, lock, FUTEX_WAKE_PRIVATE, 1);
	pthread_sigmask(SIG_SETMASK, earlier, NULL);
}
