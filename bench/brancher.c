/* Makes a large recording: 131,072 call paths, one 3,000 deep, and a span for each step. */
#include <pthread.h>
#include <sonde/trace.h>
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__((noinline))

enum {
	THREADS = 2,
	LEVELS = 17,
	DEEPEST = 3000,
	DEEP_EVERY = 2000,
};

SONDE_SPAN_EVENTS(app, step, SONDE_INFO, SONDE_INTEGER(unsigned, path), SONDE_STRING(kind));

static long step_nanoseconds;
static unsigned steps; /* each is a span, and so two events */
static __thread volatile unsigned sink;

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

KEEP static void work(void)
{
	for (long end = now() + step_nanoseconds; now() < end;) {
		for (unsigned i = 0; i < 4000; i++)
			sink += i;
	}
}

static void left(unsigned path, int levels);
static void right(unsigned path, int levels);

#define BRANCH(path, levels)                                                                       \
	((levels) ? ((path)&1 ? left : right)((path) >> 1, (levels)-1) : work())

KEEP static void left(unsigned path, int levels)
{
	BRANCH(path, levels);
	sink += 1;
}

KEEP static void right(unsigned path, int levels)
{
	BRANCH(path, levels);
	sink += 2;
}

static void *run(void *first)
{
	for (unsigned step = (unsigned)(size_t)first; step < steps; step += THREADS) {
		int is_deep = step % DEEP_EVERY == 0;
		unsigned path = is_deep ? 0 : step * 40503;

		SONDE_SPAN(app, step, path, is_deep ? "deep" : "usual");
		left(path, is_deep ? DEEPEST : LEVELS);
	}
	return NULL;
}

/* usage: brancher NANOSECONDS_FOR_EACH_STEP STEPS */
int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	if (argc != 3)
		return 2;
	step_nanoseconds = strtol(argv[1], NULL, 10);
	steps = (unsigned)strtoul(argv[2], NULL, 10);
	for (size_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, run, (void *)i);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
