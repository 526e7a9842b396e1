/*
 * A server whose slow requests have a known cause. Each request is a span. One in a hundred is an
 * order, which needs the ledger's lock while the compactor thread holds it.
 *
 *   cc -O2 -g server.c -o server $(pkg-config --cflags --libs sonde-trace)
 *   sonde record --trace 'app:*' --off-cpu --wakers -- ./server && sonde view
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <semaphore.h>
#include <sonde/trace.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

enum {
	WORKERS = 3,
	ORDER_EVERY = 100,
	ARRIVAL_MICROSECONDS = 1000,
	COMPACTION_MICROSECONDS = 30000,
};

SONDE_SPAN_EVENTS(app, request, SONDE_INFO, SONDE_INTEGER(int, id), SONDE_STRING(path));
SONDE_SPAN_EVENTS(app, query, SONDE_INFO, SONDE_STRING(table));
SONDE_SPAN_EVENTS(app, compaction, SONDE_INFO, SONDE_INTEGER(int, round));
SONDE_EVENT(app, accepted, SONDE_INFO, SONDE_INTEGER(int, id));
SONDE_COUNTER(app, in_flight, SONDE_INFO);

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static sem_t ledger_is_full;
static sem_t compaction_has_begun;
static int queue[2];
static int in_flight;
static int is_closing;
static volatile unsigned sink;

static long cpu_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void work_for(long microseconds)
{
	for (long end = cpu_microseconds() + microseconds; cpu_microseconds() < end;) {
		for (unsigned i = 0; i < 8000; i++)
			sink += i;
	}
}

KEEP static void parse_request(void)
{
	work_for(80);
}

KEEP static void render_page(void)
{
	work_for(200);
}

KEEP static void search_catalog(void)
{
	SONDE_SPAN(app, query, "catalog");
	work_for(150);
}

KEEP static void append_to_ledger(void)
{
	SONDE_SPAN(app, query, "ledger");
	pthread_mutex_lock(&ledger);
	work_for(50);
	pthread_mutex_unlock(&ledger);
}

static int is_order(int id)
{
	return id % ORDER_EVERY == ORDER_EVERY / 2;
}

KEEP static void handle_request(int id)
{
	SONDE_SPAN(app, request, id, is_order(id) ? "/order" : "/search");
	parse_request();
	if (is_order(id))
		append_to_ledger();
	else
		search_catalog();
	render_page();
}

static void count_in_flight(int change)
{
	int count = __atomic_add_fetch(&in_flight, change, __ATOMIC_RELAXED);

	SONDE_TRACE(app, in_flight, count);
}

static void *serve(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	for (int id; read(queue[0], &id, sizeof(id)) == sizeof(id); count_in_flight(-1))
		handle_request(id);
	return unused;
}

KEEP static void compact_ledger(int round)
{
	SONDE_SPAN(app, compaction, round);
	pthread_mutex_lock(&ledger);
	sem_post(&compaction_has_begun);
	work_for(COMPACTION_MICROSECONDS);
	pthread_mutex_unlock(&ledger);
}

static void *compact(void *unused)
{
	pthread_setname_np(pthread_self(), "compactor");
	for (int round = 0; !sem_wait(&ledger_is_full) && !is_closing; round++)
		compact_ledger(round);
	return unused;
}

KEEP static void accept_requests(int count)
{
	for (int id = 0; id < count; id++) {
		if (is_order(id)) {
			sem_post(&ledger_is_full);
			sem_wait(&compaction_has_begun);
		}
		SONDE_TRACE(app, accepted, id);
		count_in_flight(1);
		if (write(queue[1], &id, sizeof(id)) != sizeof(id))
			return;
		usleep(ARRIVAL_MICROSECONDS);
	}
}

/* usage: server [REQUESTS] */
int main(int argc, char **argv)
{
	pthread_t workers[WORKERS];
	pthread_t compactor;

	if (pipe(queue) || sem_init(&ledger_is_full, 0, 0) || sem_init(&compaction_has_begun, 0, 0))
		return 1;
	pthread_create(&compactor, NULL, compact, NULL);
	for (int i = 0; i < WORKERS; i++)
		pthread_create(&workers[i], NULL, serve, NULL);
	accept_requests(argc > 1 ? (int)strtol(argv[1], NULL, 10) : 5 * ORDER_EVERY);
	close(queue[1]);
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	is_closing = 1;
	sem_post(&ledger_is_full);
	pthread_join(compactor, NULL);
	return 0;
}
