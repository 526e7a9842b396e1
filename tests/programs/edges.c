/* Calls a function with no unwind tables that is all prologue and epilogue, as in some vDSOs. */
#include "spin.h"

void edges(void);

__asm__(".text\n"
	".type edges, @function\n"
#ifdef __i386__
	"edges: call 1f; add $100000, %eax; push %ebp; mov %esp, %ebp\n"
	"leave; xor %edx, %edx; xor %ecx, %ecx; ret\n"
	"1: mov (%esp), %eax; ret\n"
#else
	"edges: push %rbp; mov %rsp, %rbp\n"
	"leave; xor %edx, %edx; xor %r8d, %r8d; ret\n"
#endif
	".size edges, . - edges\n");

KEEP static void outer(void)
{
	for (long end = thread_microseconds() + 300000; thread_microseconds() < end;) {
		for (int i = 0; i < 100000; i++)
			edges();
	}
}

int main(void)
{
	outer();
	return 0;
}
