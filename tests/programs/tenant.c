/*
 * Spans whose threads share ids with others. Each span's `who` is the first argument plus a little.
 * usage: tenant WHO WAY
 *   hold:   the main thread and another each hold a span open until stdin ends
 *   spin:   the same, but each spins first
 *   leave:  the same spans are never ended
 *   reuse:  processes, and then threads, have one id in turn; each leaves a span open
 *   exec:   it has a span, and then becomes `tenant WHO+10 leave`
 */
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <sonde/trace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REUSED_ID 77
#define TURNS 3

SONDE_SPAN_EVENTS(app, request, SONDE_INFO, SONDE_INTEGER(long, who));

static const char *way;
static pthread_barrier_t both_began;

static __attribute__((noinline)) void spin(void)
{
	struct timespec used = { 0 };

	while (!used.tv_sec && used.tv_nsec < 150000000) {
		for (volatile int i = 0; i < 100000; i++)
			continue;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	}
}

static void *begin(void *who)
{
	SONDE_TRACE(app, request_begin, (long)who);
	return NULL;
}

static void *serve(void *who)
{
	begin(who);
	if (pthread_barrier_wait(&both_began))
		dprintf(STDOUT_FILENO, "ready\n");
	if (!strcmp(way, "leave"))
		return NULL;
	if (!strcmp(way, "spin"))
		spin();
	(void)!read(STDIN_FILENO, &(char){ 0 }, 1);
	SONDE_TRACE(app, request_end);
	return NULL;
}

static void serve_twice(long who)
{
	pthread_t other;

	pthread_barrier_init(&both_began, NULL, 2);
	pthread_create(&other, NULL, serve, (void *)(who + 1));
	serve((void *)who);
	pthread_join(other, NULL);
}

static void begin_in_child(long who)
{
	pid_t id = REUSED_ID;
	struct clone_args arguments = { .exit_signal = SIGCHLD,
					.set_tid = (uintptr_t)&id,
					.set_tid_size = 1 };
	long child = syscall(SYS_clone3, &arguments, sizeof(arguments));

	if (!child)
		_exit(begin((void *)who) != NULL);
	if (child != REUSED_ID || wait(NULL) != child)
		abort();
}

static void *begin_if_id_is_reused(void *who)
{
	return syscall(SYS_gettid) == REUSED_ID ? begin(who) : who;
}

/* A joined thread's id is free only a moment later. This sets its own namespace's counter alone. */
static void begin_in_thread(long who)
{
	for (void *failed = &failed; failed;) {
		FILE *counter = fopen("/proc/sys/kernel/ns_last_pid", "w");
		pthread_t thread;

		if (!counter || fprintf(counter, "%d", REUSED_ID - 1) < 0 || fclose(counter))
			abort();
		pthread_create(&thread, NULL, begin_if_id_is_reused, (void *)who);
		pthread_join(thread, &failed);
	}
}

int main(int count, char **words)
{
	long who = count == 3 ? strtol(words[1], NULL, 10) : 0;
	char next[sizeof("-9223372036854775808")];

	way = words[count - 1];
	if (!strcmp(way, "exec")) {
		begin((void *)who);
		SONDE_TRACE(app, request_end);
		snprintf(next, sizeof(next), "%ld", who + 10);
		return execl(words[0], words[0], next, "leave", NULL);
	}
	if (strcmp(way, "reuse") != 0) {
		serve_twice(who);
		return 0;
	}
	for (long turn = 0; turn < TURNS; turn++)
		begin_in_child(who + turn);
	for (long turn = 0; turn < TURNS; turn++)
		begin_in_thread(who + TURNS + turn);
	return 0;
}
