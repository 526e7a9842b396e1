/* Prints the CPU time of one event, in nanoseconds. usage: ticker COUNT THREADS */
#define TRACEPOINT_CREATE_PROBES
#define TRACEPOINT_DEFINE
#include "ticker_tp.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MOST_THREADS 64

static int count;

static void *tick(void *unused)
{
	for (int number = 0; number < count; number++)
		tracepoint(ticker, tick, number, "steady");
	return unused;
}

static double cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv)
{
	pthread_t threads[MOST_THREADS];
	int thread_count = argc == 3 ? (int)strtol(argv[2], NULL, 10) : 0;
	double start = cpu_time();

	if (thread_count < 1 || thread_count > MOST_THREADS)
		return 2;
	count = (int)strtol(argv[1], NULL, 10) / thread_count;
	for (int i = 0; i < thread_count; i++)
		pthread_create(&threads[i], NULL, tick, NULL);
	for (int i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	printf("%.2f\n", (cpu_time() - start) / count / thread_count);
	return 0;
}
