/* Makes system calls whose numbers and arguments are known. The first argument says which. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

#define MARKED_DESCRIPTOR 777

static long count;

KEEP static void mark(long value)
{
	syscall(SYS_lseek, MARKED_DESCRIPTOR, value, 0);
}

__attribute__((constructor)) static void before_main(void)
{
	syscall(SYS_getpgid, 0);
}

KEEP static void *mark_all(void *unused)
{
	for (long i = 0; i < count; i++)
		mark(i);
	return unused;
}

static void work_and_sleep(void)
{
	long start = thread_microseconds();

	mark(0);
	for (int round = 0; round < 3; round++) {
		SPIN(20);
		usleep(200000);
	}
	mark(1000 * (thread_microseconds() - start));
}

int main(int argc, char **argv)
{
	pthread_t other;

	if (argc < 3)
		return 2;
	count = atol(argv[2]);
	if (!strcmp(argv[1], "open"))
		return close(open(argv[2], O_RDONLY | O_CLOEXEC)) != 0;
	if (!strcmp(argv[1], "clock"))
		work_and_sleep();
	if (!strcmp(argv[1], "threads") && !pthread_create(&other, NULL, mark_all, NULL)) {
		mark_all(NULL);
		pthread_join(other, NULL);
	}
	if (!strcmp(argv[1], "marks"))
		mark_all(NULL);
	while (!strcmp(argv[1], "ever") && !usleep(10000))
		mark(count++);
	return 0;
}
