/*
 * Code without unwind tables, where a guess could give a whole stack that is false.
 *
 * usage: bare skipped|syscall|null
 */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

void no_frame(void);
void after_syscall(void);

__asm__(".text\n"
	".type no_frame, @function\n"
	"no_frame: push %rbx; mov $300000000, %ebx\n"
	"1: dec %ebx; jnz 1b; pop %rbx; ret\n"
	".size no_frame, . - no_frame\n"
	/* sched_yield returns 0, as clone does in a new thread. */
	".type after_syscall, @function\n"
	"after_syscall: push %rbp; mov %rsp, %rbp; mov $300000, %edx\n"
	"1: mov $24, %eax; syscall; test %rax, %rax; dec %edx; jnz 1b; pop %rbp; ret\n"
	".size after_syscall, . - after_syscall\n");

KEEP static void outer(void)
{
	no_frame();
}

KEEP static void handler(int signal)
{
	(void)signal;
	SPIN(200); /* NOLINT(bugprone-signal-handler) */
	_exit(0);
}

int main(int argc, char **argv)
{
	static void (*volatile nothing)(void);

	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = handler }, NULL);
	if (argc > 1 && !strcmp(argv[1], "skipped"))
		outer();
	else if (argc > 1 && !strcmp(argv[1], "syscall"))
		after_syscall();
	else
		nothing(); /* NOLINT(clang-analyzer-core.CallAndMessage) */
	return 0;
}
