#include <alloca.h>
#include <pthread.h>
#include <time.h>

#define KEPT __attribute__((noinline))
/* More than Go takes the stack of a thread that C made to be. */
#define THREAD_FRAME_SIZE 40000
#define SPIN_TIME (CLOCKS_PER_SEC * 6 / 100)

void callback(int depth);

static volatile unsigned long sink;

KEPT void c_spin(void)
{
	for (clock_t end = clock() + SPIN_TIME; clock() < end;) {
		for (int i = 0; i < 100000; i++)
			sink += (unsigned long)i;
	}
}

/* alloca() makes its caller depend on the frame pointer, which Go must have saved. */
KEPT static void c_call_back(int depth)
{
	volatile char *room = alloca((size_t)depth + 1);

	room[0] = 1;
	callback(depth);
	sink += (unsigned long)room[0];
}

KEPT void c_enter(int depth)
{
	c_call_back(depth);
	sink++;
}

KEPT static void *c_thread(void *rounds)
{
	volatile char room[THREAD_FRAME_SIZE];

	room[0] = 1;
	for (long i = 0; i < *(long *)rounds; i++) {
		c_enter(1);
		c_enter(2);
	}
	sink += (unsigned long)room[0];
	return NULL;
}

KEPT void c_run_thread(long rounds)
{
	pthread_t thread;

	pthread_create(&thread, NULL, c_thread, &rounds);
	pthread_join(thread, NULL);
}
