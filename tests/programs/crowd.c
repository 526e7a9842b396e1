/*
 * A process of unusual size, which works once a line comes on stdin or stdin ends.
 * usage: crowd threads|mappings COUNT
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

enum {
	PAGE = 4096,
	THREAD_STACK = 128 * 1024,
	MILLISECONDS_EACH = 2,
	MILLISECONDS_ALONE = 400,
};

static pthread_barrier_t begin;

static void await_line(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

KEEP static void *take_turn(void *unused)
{
	pthread_barrier_wait(&begin);
	SPIN(MILLISECONDS_EACH);
	return unused;
}

static int threads(unsigned count)
{
	pthread_t *all = calloc(count, sizeof(*all));
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, THREAD_STACK);
	pthread_barrier_init(&begin, NULL, count + 1);
	for (unsigned i = 0; i < count; i++) {
		if (pthread_create(&all[i], &small, take_turn, NULL))
			abort();
	}
	await_line();
	pthread_barrier_wait(&begin);
	for (unsigned i = 0; i < count; i++)
		pthread_join(all[i], NULL);
	free(all);
	return 0;
}

KEEP static void work_alone(void)
{
	SPIN(MILLISECONDS_ALONE);
}

/* Each is a file's first page, so the kernel cannot merge it with its neighbour. */
KEEP static int mappings(unsigned count)
{
	int self = open("/proc/self/exe", O_RDONLY);

	for (unsigned i = 0; i < count; i++) {
		if (mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, self, 0) == MAP_FAILED)
			abort();
	}
	await_line();
	work_alone();
	return 0;
}

int main(int argc, char **argv)
{
	unsigned count = argc == 3 ? (unsigned)strtoul(argv[2], NULL, 10) : 0;

	if (!count)
		return 2;
	return strcmp(argv[1], "threads") ? mappings(count) : threads(count);
}
