/*
 * Forks COUNT children, and for each byte of its input starts one more task: a thread for 't', else
 * a process. Each task prints its id, and then fires an event every 20 ms until the input ends.
 * usage: family COUNT
 */
#include <pthread.h>
#include <signal.h>
#include <sonde/trace.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

SONDE_EVENT(app, beat, SONDE_INFO, SONDE_INTEGER(long, tid));

static void *beat(void *unused)
{
	long tid = syscall(SYS_gettid);

	dprintf(STDOUT_FILENO, "%ld\n", tid);
	for (;;) {
		SONDE_TRACE(app, beat, tid);
		usleep(20000);
	}
	return unused;
}

static void start_child(void)
{
	pid_t parent = getpid();

	if (fork())
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() == parent)
		beat(NULL);
	_exit(0);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
		start_child();
	for (char kind; read(STDIN_FILENO, &kind, 1) == 1;) {
		if (kind == 't')
			pthread_create(&thread, NULL, beat, NULL);
		else
			start_child();
	}
	return 0;
}
