/*
 * Switches about 10,000 times a second: two threads take turns at 100 microseconds of arithmetic.
 * It prints the seconds that the turns took.
 *
 * usage: switcher            prints how many steps make a turn on this machine
 *        switcher STEPS TURNS
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define TURN_SECONDS 100e-6
#define TRIAL_STEPS 200000000

static int channels[2][2];
static long steps;
static long turns;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Each step needs the one before, so a neighbour on the core hardly changes its speed. */
static void work(long count)
{
	for (unsigned long value = 1; count--;) {
		value = value * value + 1;
		__asm__ volatile("" : "+r"(value));
	}
}

static void *take_turns(void *is_second)
{
	int side = is_second != NULL;
	char token = 0;

	for (long turn = side; turn < turns && (!turn || read(channels[side][0], &token, 1) == 1);
	     turn += 2) {
		work(steps);
		if (write(channels[!side][1], &token, 1) != 1)
			break;
	}
	return NULL;
}

int main(int argc, char **argv)
{
	double start = now();
	pthread_t second;

	if (argc < 3) {
		work(TRIAL_STEPS);
		printf("%.0f\n", TRIAL_STEPS * TURN_SECONDS / (now() - start));
		return 0;
	}
	steps = strtol(argv[1], NULL, 10);
	turns = strtol(argv[2], NULL, 10);
	if (pipe(channels[0]) || pipe(channels[1]) ||
	    pthread_create(&second, NULL, take_turns, channels))
		return 1;
	take_turns(NULL);
	pthread_join(second, NULL);
	printf("Total time: %f\n", now() - start);
	return 0;
}
