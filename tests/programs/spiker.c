/*
 * Spikes when it is told to. Each line on stdin is a way and its milliseconds, such as "surge 500".
 * In between it is calm, or with an argument it polls. It prints CLOCK_MONOTONIC as each way
 * begins.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static volatile unsigned sink;

static long milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define WORK(rounds)                                                                               \
	for (unsigned i = 0; i < (rounds); i++)                                                    \
	sink += i

KEEP static void tick_over(void)
{
	WORK(100000);
}

KEEP static void poll_queue(void)
{
	WORK(1000000);
}

KEEP static void rebuild_index(long end)
{
	while (milliseconds() < end)
		WORK(100000);
}

KEEP static void right(unsigned long path, int levels);

/* Nearly every sample has a stack of its own. */
KEEP static void left(unsigned long path, int levels)
{
	if (levels)
		(path & 1 ? left : right)(path >> 1 | path << 63, levels - 1);
	WORK(levels ? 1 : 4000);
}

KEEP static void right(unsigned long path, int levels)
{
	if (levels)
		(path & 1 ? left : right)(path >> 1 | path << 63, levels - 1);
	WORK(levels ? 2 : 4000);
}

static void breed(long count)
{
	for (long i = 0; i < count; i++) {
		if (!fork()) {
			execl("/proc/self/exe", "spiker", "brief", NULL);
			_exit(1);
		}
		wait(NULL);
	}
}

static void obey(const char *way, long amount)
{
	long end = milliseconds() + amount;
	unsigned long path = 1;

	printf("%ld\n", milliseconds());
	if (!strcmp(way, "surge"))
		rebuild_index(end);
	if (!strcmp(way, "breed"))
		breed(amount);
	while ((!strcmp(way, "branch") || !strcmp(way, "dive")) && milliseconds() < end)
		left(path = path * 6364136223846793005UL + 1442695040888963407UL,
		     *way == 'd' ? 1500 : 40);
	puts("done");
}

int main(int argc, char **argv)
{
	char line[64];

	if (argc > 1 && !strcmp(argv[1], "brief")) {
		tick_over();
		return 0;
	}
	setvbuf(stdin, NULL, _IONBF, 0);
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (;;) {
		(argc > 1 ? poll_queue : tick_over)();
		if (!poll(&(struct pollfd){ .events = POLLIN }, 1, argc > 1 ? 0 : 5))
			continue;
		char *rest = fgets(line, sizeof(line), stdin);
		const char *way = strsep(&rest, " ");

		if (!rest)
			return 0;
		obey(way, strtol(rest, NULL, 10));
	}
}
