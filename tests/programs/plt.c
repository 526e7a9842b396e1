/*
 * Takes 100 page faults in a PLT stub. On some CPUs a timer's interrupt never lands in one.
 */
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

#include "spin.h"

#define PAGE 4096

/* It has its pages to itself, so that only the call of the stub needs the stub's page again. */
KEEP __attribute__((aligned(PAGE))) static void through_plt(void *stubs_page)
{
	madvise(stubs_page, PAGE, MADV_DONTNEED);
	(void)pthread_getspecific(0);
	__asm__ volatile(".balign %c0" : : "i"(PAGE));
}

int main(void)
{
	char *stub;

	__asm__("lea pthread_getspecific@PLT(%%rip), %0" : "=r"(stub));
	for (int i = 0; i < 100; i++)
		through_plt(stub - (uintptr_t)stub % PAGE);
	return 0;
}
