/*
 * Stacks of the shapes that real programs have. Each ends in hot(), under known callers.
 *
 * usage: shapes SHAPE [NUMBER]
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

#define KIB 1024L
#define FOREVER 60000

static long number;
static long hot_milliseconds = 300;

KEEP static void hot(void)
{
	SPIN(hot_milliseconds);
}

KEEP static void other(void)
{
	SPIN(hot_milliseconds);
}

/* A little over 1 KiB of stack for each level. */
KEEP static void descend(long levels)
{
	char frame[KIB];

	memset(frame, 1, sizeof(frame));
	__asm__ volatile("" : : "r"(frame) : "memory");
	if (levels > 1)
		descend(levels - 1);
	else
		hot();
}

KEEP static void deep(void)
{
	descend(number);
}

KEEP static void *deep_in_thread(void *unused)
{
	deep();
	return unused;
}

KEEP static void deep_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, deep_in_thread, NULL);
	pthread_join(thread, NULL);
}

/* Most of its pages are never touched. */
KEEP static void huge_frame(void)
{
	char frame[700 * KIB];

	frame[0] = 1;
	__asm__ volatile("" : : "r"(frame) : "memory");
	hot();
}

/* The compiler describes this frame with DWARF expressions. */
KEEP static void realigned(void)
{
	char aligned[64] __attribute__((aligned(64))) = "";
	char variable[number + 1];

	variable[0] = 1;
	__asm__ volatile("" : : "r"(aligned), "r"(variable) : "memory");
	hot();
}

KEEP static void handler(int signal)
{
	(void)signal;
	hot(); /* NOLINT(bugprone-signal-handler) */
}

KEEP static void raiser(int signal)
{
	(void)signal;
	raise(SIGUSR1);
}

static void handle(int signal, void (*function)(int), int flags)
{
	struct sigaction action = { .sa_handler = function, .sa_flags = flags };

	sigaction(signal, &action, NULL);
}

KEEP static void in_signal(void)
{
	handle(SIGUSR1, handler, 0);
	raiser(0);
}

/* Two signals deep, both on the alternate stack. */
KEEP static void on_alternate_stack(void)
{
	static char memory[64 * KIB];

	sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = sizeof(memory) }, NULL);
	handle(SIGUSR1, handler, SA_ONSTACK);
	handle(SIGUSR2, raiser, SA_ONSTACK);
	raise(SIGUSR2);
}

KEEP static void fibre(void)
{
	static char memory[8 * KIB * KIB];
	ucontext_t outside;
	ucontext_t inside;

	getcontext(&inside);
	inside.uc_stack = (stack_t){ .ss_sp = memory, .ss_size = sizeof(memory) / 2 };
	inside.uc_link = &outside;
	makecontext(&inside, deep, 0);
	swapcontext(&outside, &inside);
}

KEEP static void nothing(void)
{
	__asm__ volatile("");
}

/* Much of the time goes on the way back from each, in the C library. */
KEEP static void brief_fibres(void)
{
	static char memory[64 * KIB];
	ucontext_t outside;
	ucontext_t inside;

	for (long end = thread_microseconds() + 300000; thread_microseconds() < end;) {
		getcontext(&inside);
		inside.uc_stack = (stack_t){ .ss_sp = memory, .ss_size = sizeof(memory) };
		inside.uc_link = &outside;
		makecontext(&inside, nothing, 0);
		swapcontext(&outside, &inside);
	}
}

KEEP static void in_vdso(void)
{
	struct timespec now;

	for (long end = thread_microseconds() + 300000; thread_microseconds() < end;) {
		for (int i = 0; i < 1000; i++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	}
}

KEEP static void in_kernel(void)
{
	static char buffer[256 * KIB];
	FILE *source = fopen("/dev/urandom", "r");

	for (long end = thread_microseconds() + 300000; source && thread_microseconds() < end;)
		(void)!read(fileno(source), buffer, sizeof(buffer));
	if (source)
		fclose(source);
}

/* Touches exactly `number` fresh pages. */
KEEP static void fault(void)
{
	volatile char *memory = mmap(NULL, number * 4 * KIB, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((void *)memory, number * 4 * KIB, MADV_NOHUGEPAGE);
	for (long page = 0; page < number; page++)
		memory[page * 4 * KIB] = 1;
}

/* Sleeps exactly `number` times. */
KEEP static void nap(void)
{
	for (long i = 0; i < number; i++)
		usleep(5000);
}

KEEP static void use_plugin(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);
	void (*run)(void) = plugin ? (void (*)(void))dlsym(plugin, "run") : NULL;

	if (!run)
		exit(1);
	printf("%p\n", (void *)run);
	run();
	dlclose(plugin);
}

KEEP static void plugins(void)
{
	for (int i = 0; i < 10; i++) {
		use_plugin("./first.so");
		use_plugin("./second.so");
	}
}

KEEP static void forked(void)
{
	if (!fork()) {
		hot();
		_exit(0);
	}
	wait(NULL);
}

KEEP static void *run_hot(void *unused)
{
	prctl(PR_SET_NAME, "first");
	hot();
	return unused;
}

KEEP static void *run_other(void *unused)
{
	prctl(PR_SET_NAME, "second");
	other();
	return unused;
}

KEEP static void *run_exec(void *unused)
{
	execl("./split", "split", "20", NULL);
	return unused;
}

KEEP static void exec_from_thread(void)
{
	pthread_t thread;

	hot();
	pthread_create(&thread, NULL, run_exec, NULL);
	pthread_join(thread, NULL);
}

KEEP static void brief(void)
{
	hot_milliseconds = 10;
	hot();
}

KEEP static void many_threads(void)
{
	pthread_t thread;

	hot_milliseconds = 0;
	for (long i = 0; i < number; i++) {
		pthread_create(&thread, NULL, run_hot, NULL);
		pthread_join(thread, NULL);
	}
}

KEEP static void main_exits(void)
{
	pthread_t thread;

	hot_milliseconds = number;
	pthread_create(&thread, NULL, run_hot, NULL);
	pthread_exit(NULL);
}

KEEP static void two_threads(void)
{
	pthread_t threads[2];

	hot_milliseconds = number ? number : FOREVER;
	pthread_create(&threads[0], NULL, run_hot, NULL);
	pthread_create(&threads[1], NULL, run_other, NULL);
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
}

/* Waits for a line on stdin, then starts threads and a process. */
KEEP static void later(void)
{
	(void)getchar();
	number = 300;
	two_threads();
	forked();
}

KEEP static void in_turn(void)
{
	hot();
	other();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = {
		{ "deep", deep },
		{ "deep_thread", deep_thread },
		{ "huge_frame", huge_frame },
		{ "realigned", realigned },
		{ "in_signal", in_signal },
		{ "on_alternate_stack", on_alternate_stack },
		{ "fibre", fibre },
		{ "brief_fibres", brief_fibres },
		{ "in_vdso", in_vdso },
		{ "in_kernel", in_kernel },
		{ "fault", fault },
		{ "nap", nap },
		{ "plugins", plugins },
		{ "forked", forked },
		{ "exec_from_thread", exec_from_thread },
		{ "brief", brief },
		{ "many_threads", many_threads },
		{ "main_exits", main_exits },
		{ "two_threads", two_threads },
		{ "later", later },
		{ "in_turn", in_turn },
	};

	number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	for (size_t i = 0; argc > 1 && i < sizeof(shapes) / sizeof(shapes[0]); i++) {
		if (strcmp(argv[1], shapes[i].name) != 0)
			continue;
		shapes[i].run();
		return 0;
	}
	return 2;
}
