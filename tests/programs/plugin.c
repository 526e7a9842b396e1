/* A library that is built twice, with its own NAME and FRAME size, to be loaded at one address. */
#include "spin.h"

#ifndef NAME
#define NAME first_work
#define FRAME 64
#endif

KEEP static void NAME(void)
{
	char frame[FRAME] = "";

	__asm__ volatile("" : : "r"(frame) : "memory");
	SPIN(20);
}

void run(void);

KEEP void run(void)
{
	NAME();
}
