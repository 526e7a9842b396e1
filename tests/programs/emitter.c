/* Fires numbered events in awkward ways, and prints how many. usage: emitter WAY COUNT */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sonde/trace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREAD_COUNT 4
#define HANDLER 99

SONDE_EVENT(app, step, SONDE_INFO, SONDE_INTEGER(long, who), SONDE_INTEGER(long, n),
	    SONDE_STRING(text));
SONDE_EVENT(app, data, SONDE_ERR, SONDE_BYTES(bytes), SONDE_INTEGERS(short, items),
	    SONDE_FLOAT(double, real), SONDE_HEX(int, flags));
SONDE_SPAN_EVENTS(app, request, SONDE_DEBUG, SONDE_INTEGER(int, depth));
SONDE_COUNTER(app, queue, SONDE_DEBUG);

static const char letters[] = "abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyz";
static long count;
static long fired;
static long handled;

static void fire(long who, long n)
{
	errno = EDOM;
	SONDE_TRACE(app, step, who, n, letters + n % 50);
	if (errno != EDOM)
		abort();
	__atomic_add_fetch(&fired, 1, __ATOMIC_RELAXED);
}

static void *fire_all(void *who)
{
	for (long n = 0; n < count; n++)
		fire((long)who, n);
	return NULL;
}

static void *fire_once(void *n)
{
	fire(0, (long)n);
	return NULL;
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void handle(int number)
{
	int earlier = errno;

	(void)number;
	fire(HANDLER, __atomic_fetch_add(&handled, 1, __ATOMIC_RELAXED));
	errno = earlier;
}

static void in_threads_with_signals(void)
{
	pthread_t threads[THREAD_COUNT];
	sigset_t alarm;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handle, .sa_flags = SA_RESTART },
		  NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
	for (long i = 0; i < THREAD_COUNT; i++)
		pthread_create(&threads[i], NULL, fire_all, (void *)i);
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm, NULL);
	for (long i = 0; i < THREAD_COUNT; i++)
		pthread_join(threads[i], NULL);
}

static void in_short_threads(void *(*work)(void *))
{
	pthread_t thread;

	for (long n = 0; n < count; n++) {
		pthread_create(&thread, NULL, work, (void *)n);
		pthread_join(thread, NULL);
	}
}

/* Each of five stages fires them all. */
static void through_changes(char *program)
{
	fire_all((void *)1);
	close_range(STDERR_FILENO + 1, ~0U, 0);
	if (!fork()) {
		fire_all((void *)2);
		_exit(0);
	}
	fire_all((void *)3);
	wait(NULL);
	if (daemon(1, 1))
		abort();
	fire_all((void *)4);
	execl(program, program, "plain", "10", NULL);
}

static void in_spans(int depth)
{
	SONDE_SPAN(app, request, depth);

	if (depth < count)
		in_spans(depth + 1);
	else
		SONDE_TRACE(app, queue, 7);
}

/* A batch for each line of input, and then the number of that batch. */
static void on_request(void)
{
	puts("ready");
	fflush(stdout);
	for (long batch = 0; getchar() != EOF; batch++) {
		fire_all((void *)batch);
		printf("%ld\n", batch);
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	const char *way = argv[argc - 2];

	count = strtol(argv[argc - 1], NULL, 10);
	if (!strcmp(way, "signals"))
		in_threads_with_signals();
	else if (!strcmp(way, "threads"))
		in_short_threads(fire_once);
	else if (!strcmp(way, "idlers"))
		in_short_threads(do_nothing);
	else if (!strcmp(way, "changes"))
		through_changes(argv[0]);
	else if (!strcmp(way, "spans"))
		in_spans(1);
	else if (!strcmp(way, "asked"))
		on_request();
	else if (!strcmp(way, "data"))
		SONDE_TRACE(app, data, calloc(count, 1), count, (short[]){ 1, -2 }, 2, 0.5, 255);
	else
		fire_all(NULL);
	if (!strcmp(way, "killed"))
		raise(SIGKILL);
	printf("%ld\n", fired);
	return 0;
}
