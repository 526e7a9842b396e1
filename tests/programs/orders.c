/*
 * Does known amounts of work when told to. Each byte on stdin is an order, and is echoed when done.
 *
 *   a, b  the main thread touches 1,000 new pages, in touch_a() or touch_b()
 *   n     starts the next worker, named worker1, worker2 and so on
 *   w     worker N touches N thousand new pages
 *   e     the latest worker ends
 *   s     starts a thread that spins, and one that naps a millisecond at a time
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "spin.h"

#define PAGE_SIZE 4096
#define PAGES 1000
#define MOST_WORKERS 4096

struct worker {
	pthread_t thread;
	sem_t order;
	int ends;
};

static struct worker workers[MOST_WORKERS];
static int worker_count;
static sem_t done;

static inline __attribute__((always_inline)) void touch(size_t pages)
{
	char *memory = mmap(NULL, pages * PAGE_SIZE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, pages * PAGE_SIZE, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < pages; i++)
		((volatile char *)memory)[i * PAGE_SIZE] = 1;
	munmap(memory, pages * PAGE_SIZE);
}

static KEEP void touch_a(void)
{
	touch(PAGES);
}

static KEEP void touch_b(void)
{
	touch(PAGES);
}

static KEEP void *work(void *context)
{
	struct worker *worker = context;
	int number = (int)(worker - workers) + 1;
	char name[32];

	snprintf(name, sizeof(name), "worker%d", number);
	prctl(PR_SET_NAME, name);
	sem_post(&done);
	while (!sem_wait(&worker->order) && !worker->ends) {
		touch((size_t)number * PAGES);
		sem_post(&done);
	}
	return NULL;
}

static KEEP void *spin(void *unused)
{
	prctl(PR_SET_NAME, "spinner");
	sem_post(&done);
	SPIN(1000000);
	return unused;
}

static KEEP void *nap(void *unused)
{
	prctl(PR_SET_NAME, "napper");
	sem_post(&done);
	while (!usleep(1000))
		continue;
	return unused;
}

static void start(pthread_t *thread, void *(*function)(void *), void *context)
{
	pthread_create(thread, NULL, function, context);
	sem_wait(&done);
}

static void obey(char order)
{
	struct worker *next = &workers[worker_count];
	pthread_t thread;

	if (order == 'a') {
		touch_a();
	} else if (order == 'b') {
		touch_b();
	} else if (order == 'n') {
		next->ends = sem_init(&next->order, 0, 0);
		start(&next->thread, work, next);
		worker_count++;
	} else if (order == 'w') {
		for (int i = 0; i < worker_count; i++) {
			sem_post(&workers[i].order);
			sem_wait(&done);
		}
	} else if (order == 'e') {
		workers[--worker_count].ends = 1;
		sem_post(&workers[worker_count].order);
		pthread_join(workers[worker_count].thread, NULL);
	} else if (order == 's') {
		start(&thread, spin, NULL);
		start(&thread, nap, NULL);
	}
}

int main(void)
{
	char order;

	sem_init(&done, 0, 0);
	while (read(STDIN_FILENO, &order, 1) == 1) {
		obey(order);
		if (write(STDOUT_FILENO, &order, 1) != 1)
			return 1;
	}
	return 0;
}
