/*
 * One of many builds of a program or plugin. While it works, its thread has the name of the
 * function that works, so each sample carries the name that it must get.
 *
 * usage: variant MICROSECONDS [late]    With `late`, it works in code that no other run reaches.
 */
#include <stdlib.h>
#include <sys/prctl.h>

#include "spin.h"

#ifndef NAME
#define NAME work_0
#endif
#ifndef INLINED
#define INLINED inlined_late
#endif
#define QUOTE(name) #name
#define TEXT_OF(name) QUOTE(name)
#define WORK(microseconds)                                                                         \
	for (long end_ = thread_microseconds() + (microseconds); thread_microseconds() < end_;)    \
		for (volatile int step_ = 0; step_ < 20000; step_ = step_ + 1)

#ifdef PADDING
const char padding[PADDING] = { 1 };
#endif

#ifdef SECTION
__attribute__((section(SECTION)))
#endif
KEEP static void
NAME(long microseconds)
{
	WORK(microseconds);
}

static inline __attribute__((always_inline)) void INLINED(long microseconds)
{
	WORK(microseconds);
}

KEEP static void late(long microseconds)
{
	INLINED(microseconds);
}

void run(long microseconds);

KEEP void run(long microseconds)
{
	prctl(PR_SET_NAME, TEXT_OF(NAME));
	NAME(microseconds);
	prctl(PR_SET_NAME, "between");
}

int main(int count, char **words)
{
	if (count > 2)
		late(strtol(words[1], NULL, 10));
	else if (count > 1)
		run(strtol(words[1], NULL, 10));
	return 0;
}
