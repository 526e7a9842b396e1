/* Prints the time of one call of a recursive function, in nanoseconds. */
#include <stdio.h>
#include <time.h>

#define DEPTH 28

static long call_count;

static __attribute__((noinline)) long fibonacci(int n)
{
	call_count++;
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

int main(void)
{
	struct timespec start;
	struct timespec end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	long result = fibonacci(DEPTH);

	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%.2f\n",
	       ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
		       (double)call_count);
	return !result;
}
