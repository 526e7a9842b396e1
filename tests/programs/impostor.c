/*
 * Has the symbols of CPython or, with -DJVM, of HotSpot, and behind them pointers that run in
 * circles. Build it with -rdynamic, and -DVERSION=0x030bffff for Python 3.11.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

#define WORDS 4096

static uintptr_t maze[WORDS];

/* NOLINTBEGIN(bugprone-reserved-identifier): the runtimes' names */
#ifdef JVM
uintptr_t *gHotSpotVMStructs = maze;
uintptr_t *gHotSpotVMTypes = maze;
#else
#ifndef VERSION
#define VERSION 0
#endif
const unsigned long Py_Version = VERSION;
uintptr_t _PyRuntime[WORDS];
uintptr_t PyCode_Type;
char PyEval_EvalFrameEx;
#endif

/* push rbp; mov rbp, rsp; again: dec rdi; jnz again; pop rbp; ret */
static const unsigned char count_down[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
					    0xcf, 0x75, 0xfb, 0x5d, 0xc3 };

KEEP void _PyEval_EvalFrameDefault(void (*code)(long))
{
	for (long end = thread_microseconds() + 1000; thread_microseconds() < end;)
		code(100000);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static uintptr_t lure(unsigned *seed)
{
	int choice = rand_r(seed) % 16;

#ifndef JVM
	if (choice < 3)
		return (uintptr_t)&PyCode_Type;
#endif
	if (choice < 5)
		return pthread_self();
	return choice < 6 ? (uintptr_t)rand_r(seed) % 256 : (uintptr_t)&maze[rand_r(seed) % 64];
}

int main(void)
{
	void *code = mmap(NULL, WORDS, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned seed = 1;

	memcpy(code, count_down, sizeof(count_down));
	for (int round = 0; round < 400; round++) {
		for (size_t i = 0; i < WORDS; i++) {
			maze[i] = lure(&seed);
#ifndef JVM
			_PyRuntime[i] = (uintptr_t)maze;
#endif
		}
		_PyEval_EvalFrameDefault((void (*)(long))code);
	}
	return 0;
}
