/* Two threads, one with a comma in its name, in a few functions that all have frame pointers. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>

#define KEEP __attribute__((noinline))
#define UNIT 4000000L

static volatile long sink;

KEEP static void leaf(long count)
{
	for (long i = 0; i < count; i++)
		sink += i;
	for (long i = 0; i < count / 2; i++)
		sink ^= i;
}

KEEP static void light(long count)
{
	leaf(count);
}

KEEP static void heavy(long count)
{
	leaf(count);
	for (long i = 0; i < count; i++)
		sink += i;
}

KEEP static void *work(void *unused)
{
	prctl(PR_SET_NAME, "work,er");
	heavy(2 * UNIT);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	light((argc > 1 ? strtol(argv[1], NULL, 10) : 1) * UNIT);
	pthread_create(&thread, NULL, work, NULL);
	pthread_join(thread, NULL);
	heavy(4 * UNIT);
	return 0;
}
