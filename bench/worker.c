/*
 * Does the same work by turns under a shallow stack and a deep one, and prints how many percent
 * more CPU time the deep turns took. It walks through memory that fills much of the CPU's
 * second-level cache, so it also pays for what a sample pushes out of that.
 *
 * usage: worker STACK_KILOBYTES
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define TURNS 25
#define STEPS_IN_A_TURN 20000000
#define FRAME_SIZE 1000
#define TABLE_WORDS 49152

static volatile unsigned long table[TABLE_WORDS];

static long cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Returns the time that it took. */
static __attribute__((noinline)) long work(void)
{
	long start = cpu_time();
	unsigned long state = 1;

	for (long i = 0; i < STEPS_IN_A_TURN; i++) {
		state = state * 6364136223846793005UL + 1442695040888963407UL;
		table[(state >> 33) % TABLE_WORDS] += state;
	}
	return cpu_time() - start;
}

static __attribute__((noinline)) long descend(long depth)
{
	volatile char frame[FRAME_SIZE] = { 0 };

	return depth ? descend(depth - 1) + frame[0] : work();
}

int main(int argc, char **argv)
{
	long shallow = 0;
	long deep = 0;

	if (argc != 2)
		return 2;
	for (int turn = 0; turn < TURNS; turn++) {
		shallow += descend(0);
		deep += descend(strtol(argv[1], NULL, 10));
	}
	printf("%f\n", 100 * ((double)deep / (double)shallow - 1));
	return 0;
}
