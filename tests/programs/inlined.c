/* All its time goes to an inlined function, two levels down. Tests find the lines by their marks.
 */
#include <stdlib.h>

static inline __attribute__((always_inline)) unsigned long inner(unsigned long x)
{
	__asm__ volatile(".rept 200\nimul %0, %0\n.endr" : "+r"(x)); /* mark: inner */
	return x;
}

static inline __attribute__((always_inline)) unsigned long middle(unsigned long x)
{
	return inner(x) + 1; /* mark: middle */
}

static __attribute__((noinline)) unsigned long outer(unsigned long x)
{
	for (long i = 0; i < 1500000; i++)
		x = middle(x); /* mark: outer */
	return x;
}

int main(int argc, char **argv)
{
	(void)argv;
	exit(outer((unsigned long)argc) == 42); /* mark: main */
}
