/*
 * Tail calls of every kind. Each scene prints "NAME VALUE" for the returns of the functions named
 * t_*, in the order in which they happen. It is built with -O2.
 */
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <execinfo.h>
#include <initializer_list>
#include <pthread.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define FUNCTION extern "C" __attribute__((noipa)) long
#define SHOW(function, ...) printf(#function " %ld\n", function(__VA_ARGS__))

typedef long (*operation)(long);

static jmp_buf escape;
static ucontext_t contexts[3];

FUNCTION triple(long value)
{
	return 3 * value;
}

FUNCTION negate(long value)
{
	return -value;
}

FUNCTION risky(long value)
{
	if (value == -1)
		throw value;
	if (value == -2)
		longjmp(escape, 1);
	if (value == -3)
		pthread_exit(nullptr);
	if (value == -4)
		pause();
	return triple(value) + 1;
}

FUNCTION unprobed(long value)
{
	return risky(value + 1);
}

FUNCTION t_direct(long value)
{
	return risky(value);
}

FUNCTION t_chain(long value)
{
	return t_direct(value + 1);
}

FUNCTION t_far(long value)
{
	return unprobed(value + 1);
}

FUNCTION t_library(const char *text)
{
	return strtol(text, nullptr, 16);
}

FUNCTION t_ifunc(const char *text)
{
	return (long)strlen(text);
}

FUNCTION t_pointer(long value, operation next)
{
	return next(value);
}

static operation table[] = { triple, negate };

FUNCTION t_table(long index)
{
	return table[index](index + 5);
}

FUNCTION t_switch(long value)
{
	switch (value) {
	case 0:
		return triple(7);
	case 1:
		return 11;
	case 2:
		return negate(5);
	case 3:
		return risky(value);
	case 4:
		return table[1](9);
	default:
		return 0;
	}
}

FUNCTION t_labels(long index)
{
	static void *const labels[] = { &&first, &&second };

	goto *labels[index];
first:
	return 100;
second:
	return table[0](index);
}

extern "C" __attribute__((noipa, cold)) long rare(long value)
{
	return value + 1000;
}

FUNCTION t_cold(long value)
{
	if (value > 5)
		return rare(value) + rare(1);
	return triple(value);
}

/* Each jumps to triple() if its condition holds for the difference of its arguments. */
#define CONDITIONS(X)                                                                              \
	X(o) X(no) X(b) X(ae) X(e) X(ne) X(be) X(a) X(s) X(ns) X(p) X(np) X(l) X(ge) X(le) X(g)
#define DEFINE(condition)                                                                          \
	extern "C" long t_j##condition(long, long);                                                \
	__asm__(".pushsection .text\n.globl t_j" #condition "\n.type t_j" #condition               \
		", @function\nt_j" #condition ":\n"                                                \
		"mov $77, %eax\ncmp %rsi, %rdi\nj" #condition " triple\nret\n"                     \
		".size t_j" #condition ", . - t_j" #condition "\n.popsection\n");
CONDITIONS(DEFINE)

/* It jumps past a prefix, as glibc's allocator does. */
extern "C" long t_unlocked(long *);
__asm__(".pushsection .text\n.globl t_unlocked\n.type t_unlocked, @function\nt_unlocked:\n"
	"cmpq $0, (%rdi)\nje 1f\nlock\n1: incq (%rdi)\nmov (%rdi), %rdi\njmp triple\n"
	".size t_unlocked, . - t_unlocked\n.popsection\n");

FUNCTION t_odd(long count);

FUNCTION t_even(long count)
{
	return count ? t_odd(count - 1) : 1;
}

FUNCTION t_odd(long count)
{
	return count ? t_even(count - 1) : 0;
}

FUNCTION t_descend(long depth);

FUNCTION add_one(long depth)
{
	return depth ? t_descend(depth - 1) + 1 : 0;
}

FUNCTION t_descend(long depth)
{
	return add_one(depth);
}

FUNCTION count_frames(long)
{
	void *frames[64];

	return backtrace(frames, 64);
}

FUNCTION t_backtrace(long value)
{
	return count_frames(value);
}

FUNCTION spawn(long shares_memory)
{
	pid_t child = shares_memory ? vfork() : fork();

	if (!child && shares_memory)
		_exit(0);
	return child ? waitpid(child, nullptr, 0) == child : 0;
}

FUNCTION t_fork(long shares_memory)
{
	return spawn(shares_memory);
}

FUNCTION pass_on(long own)
{
	swapcontext(&contexts[own], &contexts[3 - own]);
	return own * 10;
}

FUNCTION t_yield(long own)
{
	return pass_on(own);
}

static void kinds()
{
	const long pairs[][2] = { { 1, 2 }, { 2, 1 }, { 4, 4 }, { -1, 1 }, { 1L << 63, 1 } };
	long (*volatile by_pointer)(const char *) = t_ifunc;

	SHOW(t_direct, 4);
	printf("t_direct %1$ld\nt_chain %1$ld\n", t_chain(4));
	SHOW(t_far, 4);
	SHOW(t_library, "ff");
	SHOW(t_ifunc, "seven..");
	printf("t_ifunc %ld\n", by_pointer("four"));
	SHOW(t_pointer, 8, negate);
	SHOW(t_pointer, -9, labs);
	printf("t_direct %1$ld\nt_pointer %1$ld\n", t_pointer(2, t_direct));
	for (long i = 0; i < 2; i++) {
		SHOW(t_table, i);
		SHOW(t_labels, i);
		SHOW(t_cold, 6 * i);
	}
	for (long i = 0; i < 6; i++)
		SHOW(t_switch, i);
#define TRY(condition) SHOW(t_j##condition, pair[0], pair[1]);
	for (const long *pair : pairs) {
		CONDITIONS(TRY)
	}
	for (long count = 0; count < 2;)
		SHOW(t_unlocked, &count);
	SHOW(t_backtrace, 0);
}

/* All are called from one place, so a call that was abandoned looks much like the next. */
static void abandoned()
{
	static operation volatile calls[] = { t_direct, risky, t_far, triple, t_far, unprobed };

	for (volatile long way = -1; way >= -2; way--) {
		for (volatile size_t i = 0; i < 6; i++) {
			try {
				if (!setjmp(escape))
					calls[i](i % 2 ? 1 : i ? way - 2 : way);
			} catch (long) {
			}
		}
		for (volatile int i = 0; i < 2; i++) {
			try {
				if (!setjmp(escape))
					SHOW(t_pointer, i ? 3 : way, risky);
			} catch (long) {
			}
		}
		SHOW(t_direct, 1);
	}
}

static void *run_thread(void *value)
{
	struct guard {
		~guard()
		{
			fputs("unwound\n", stderr);
		}
	} guard;

	SHOW(t_direct, (long)value);
	return nullptr;
}

static void threads()
{
	for (long value : { -3, -4, 5 }) {
		pthread_t thread;

		pthread_create(&thread, nullptr, run_thread, (void *)value);
		if (value == -4)
			pthread_cancel(thread);
		pthread_join(thread, nullptr);
	}
}

static void run_coroutine(int own)
{
	SHOW(t_yield, own);
}

static void coroutines()
{
	static char stacks[2][65536];

	for (int own = 1; own <= 2; own++) {
		getcontext(&contexts[own]);
		contexts[own].uc_stack = { stacks[own - 1], 0, sizeof(stacks[0]) };
		contexts[own].uc_link = &contexts[own == 1 ? 2 : 0];
		makecontext(&contexts[own], (void (*)())run_coroutine, 1, own);
	}
	swapcontext(&contexts[0], &contexts[1]);
}

static void forks()
{
	for (long shares_memory = 0; shares_memory < 2; shares_memory++) {
		long is_parent = t_fork(shares_memory);

		if (!is_parent)
			_exit(0);
		printf("t_fork %ld\n", is_parent);
	}
}

static void recursion()
{
	long result = t_even(1001);

	for (int i = 0; i <= 1001; i++)
		printf("%s %ld\n", i % 2 ? "t_even" : "t_odd", result);
	for (long i = 0, depth = t_descend(3000); i <= depth; i++)
		printf("t_descend %ld\n", i);
}

FUNCTION await_input(long)
{
	puts("waiting");
	fflush(stdout);
	return getchar() + 1;
}

int main(int, char **argv)
{
	long (*volatile hidden)(long, operation) = t_pointer;

	if (!strcmp(argv[1], "all")) {
		kinds();
		abandoned();
		threads();
		coroutines();
		forks();
		recursion();
	} else if (!strcmp(argv[1], "chain")) {
		t_chain(1);
		t_pointer(1, t_direct);
	} else if (!strcmp(argv[1], "hidden")) {
		hidden(5, triple);
	} else if (!strcmp(argv[1], "long")) {
		t_even(70000);
	} else {
		getchar();
		SHOW(t_pointer, 0, await_input);
	}
	return 0;
}
