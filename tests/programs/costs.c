/* Leaks, locks, calls and writes in known amounts. Build it with -finstrument-functions. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t is_held;
static void *volatile memory;

KEEP static void leak(void)
{
	for (int i = 0; i < 7; i++)
		memory = calloc(10, 100);
}

KEEP static void grow_and_free(void)
{
	memory = malloc(100);
	memory = realloc(memory, 300000);
	free(memory);
}

KEEP static void *hold(void *unused)
{
	pthread_setname_np(pthread_self(), "holder");
	pthread_mutex_lock(&mutex);
	pthread_barrier_wait(&is_held);
	usleep(100000);
	pthread_mutex_unlock(&mutex);
	return unused;
}

KEEP static void contend(void)
{
	pthread_barrier_wait(&is_held);
	for (int i = 0; i < 5; i++) {
		pthread_mutex_lock(&mutex);
		pthread_mutex_unlock(&mutex);
	}
}

KEEP static void recurse(int depth)
{
	usleep(5000);
	if (depth > 1)
		recurse(depth - 1);
}

int main(void)
{
	static const char bytes[1000];
	int fd = open("/dev/null", O_WRONLY);
	pthread_t holder;

	leak();
	grow_and_free();
	pthread_barrier_init(&is_held, NULL, 2);
	pthread_create(&holder, NULL, hold, NULL);
	contend();
	pthread_join(holder, NULL);
	recurse(4);
	for (int i = 0; i < 3; i++)
		(void)!write(fd, bytes, sizeof(bytes));
	return write(-1, bytes, sizeof(bytes)) != -1;
}
