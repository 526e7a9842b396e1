/*
 * Fixed work under a stack of a given size. It walks through memory that only just fits the CPU's
 * second-level cache, so it also pays for what a sample pushes out of that.
 *
 * usage: worker STACK_KILOBYTES MILLIONS_OF_STEPS
 */
#include <stdlib.h>

#define FRAME_SIZE 1000
#define TABLE_WORDS 49152

static unsigned long table[TABLE_WORDS];

static __attribute__((noinline)) unsigned long work(long steps)
{
	unsigned long state = 1;

	for (long i = 0; i < steps; i++) {
		state = state * 6364136223846793005UL + 1442695040888963407UL;
		table[(state >> 33) % TABLE_WORDS] += state;
	}
	return table[0];
}

static __attribute__((noinline)) unsigned long descend(long depth, long steps)
{
	volatile char frame[FRAME_SIZE] = { 1 };

	return depth ? descend(depth - 1, steps) + (unsigned long)frame[0] : work(steps);
}

int main(int argc, char **argv)
{
	return argc != 3 ||
	       !descend(strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10) * 1000000);
}
