/*
 * Work in tasks that are shorter than a sampling period, beside work in a long one. Each mode
 * prints the CPU time of its parts by the kernel's own clocks, as "NAME MICROSECONDS".
 */
#include <linux/io_uring.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NOT_INLINED __attribute__((noinline))
#define SMALL_STACK 65536

static long brief_length;
static uid_t workers_uid; /* as a root master sets it, with no exec */

static long microseconds(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

/* Lengths vary by half either way, so that the program cannot fall into step with a clock. */
static long vary(long length)
{
	return length / 2 + random() % (length + 1);
}

static inline __attribute__((always_inline)) void spin(long length)
{
	long end = microseconds(CLOCK_THREAD_CPUTIME_ID) + length;

	while (microseconds(CLOCK_THREAD_CPUTIME_ID) < end) {
		for (volatile int i = 0; i < 5000; i++)
			continue;
	}
}

static NOT_INLINED void *request(void *length)
{
	prctl(PR_SET_NAME, "request");
	spin((long)length);
	return NULL;
}

static NOT_INLINED void housekeeping(long length)
{
	spin(length);
}

static void start_thread_and_wait(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, request, (void *)vary(brief_length)))
		exit(1);
	pthread_join(thread, NULL);
}

static void start_process_and_wait(void)
{
	long length = vary(brief_length);
	pid_t child = fork();

	if (!child) {
		if (workers_uid && setuid(workers_uid))
			_exit(1);
		request((void *)length);
		_exit(0);
	}
	waitpid(child, NULL, 0);
}

static void print_times(void)
{
	struct rusage children;
	long own = microseconds(CLOCK_THREAD_CPUTIME_ID);

	getrusage(RUSAGE_CHILDREN, &children);
	printf("brief %ld\nrequest %ld\n", own,
	       microseconds(CLOCK_PROCESS_CPUTIME_ID) - own +
		       (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1000000 +
		       children.ru_utime.tv_usec + children.ru_stime.tv_usec);
}

static NOT_INLINED int descend(long depth, long length)
{
	volatile char frame[1000];

	frame[0] = 1;
	if (!depth) {
		housekeeping(length);
		return 0;
	}
	return descend(depth - 1, length) + frame[0];
}

static void *sleep_for_ever(void *unused)
{
	pause();
	return unused;
}

/* Its last thread starts a busy process when stdin ends. */
static void *fork_at_end_of_input(void *unused)
{
	while (getchar() != EOF)
		continue;
	start_process_and_wait();
	exit(unused != NULL);
}

static void crowd(long count)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, SMALL_STACK);
	for (long i = 1; i <= count; i++) {
		if (pthread_create(&thread, &attributes,
				   i < count ? sleep_for_ever : fork_at_end_of_input, NULL))
			exit(1);
	}
	puts("ready");
	fflush(stdout);
	pause();
}

/* The kernel starts a thread for the ring, which spins for a while before it sleeps. */
static int poll_in_kernel(long length)
{
	struct io_uring_params parameters = { .flags = IORING_SETUP_SQPOLL,
					      .sq_thread_idle = 60000 };
	long ring = syscall(SYS_io_uring_setup, 1, &parameters);

	if (ring < 0)
		return 77;
	while (microseconds(CLOCK_PROCESS_CPUTIME_ID) < length) {
		syscall(SYS_io_uring_enter, ring, 0, 0, IORING_ENTER_SQ_WAKEUP, NULL, 0);
		usleep(10000);
	}
	print_times();
	return 0;
}

/* usage: brief threads|processes|deep|crowd|io_uring COUNT BRIEF_MICROSECONDS LONG_MICROSECONDS
 * [UID] */
int main(int argc, char **argv)
{
	if (argc < 5)
		return 2;
	long count = strtol(argv[2], NULL, 10);
	long long_length = strtol(argv[4], NULL, 10);

	brief_length = strtol(argv[3], NULL, 10);
	workers_uid = argc > 5 ? (uid_t)strtoul(argv[5], NULL, 10) : 0;
	if (!strcmp(argv[1], "io_uring"))
		return poll_in_kernel(long_length);
	if (!strcmp(argv[1], "crowd"))
		crowd(count);
	for (long i = 0; i < count; i++) {
		if (!strcmp(argv[1], "threads"))
			start_thread_and_wait();
		else if (!strcmp(argv[1], "processes"))
			start_process_and_wait();
		else
			descend(900, vary(brief_length));
		housekeeping(vary(long_length));
	}
	print_times();
	return 0;
}
