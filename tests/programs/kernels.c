/*
 * Calls each function of kernels.asm, directly and through a pointer.
 *
 * usage: kernels ROUNDS MILLISECONDS
 */
#include <stdlib.h>

#include "spin.h"

typedef void kernel(long rounds);

kernel pushes, aligned_by_register, aligned_by_slot, calls_assembly, jumps_away, tail, switches,
	over_old_calls, unknowable;
void calls_back(long rounds, kernel *callback);

static volatile int calls;

KEEP static void callback(long rounds)
{
	for (volatile long i = 0; i < rounds; i++)
		;
}

KEEP static void directly(long rounds)
{
	pushes(rounds);
	aligned_by_register(rounds);
	aligned_by_slot(rounds);
	calls_assembly(rounds);
	jumps_away(rounds);
	switches(rounds);
	over_old_calls(rounds);
	calls_back(rounds, callback);
	calls++;
}

KEEP static void by_pointer(long rounds)
{
	static kernel *volatile const kernels[] = {
		pushes,	  aligned_by_register, aligned_by_slot, calls_assembly, tail,
		switches, over_old_calls,      unknowable
	};

	for (size_t i = 0; i < sizeof(kernels) / sizeof(*kernels); i++)
		kernels[i](rounds);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	long end = thread_microseconds() + 1000 * strtol(argv[2], NULL, 10);

	do {
		directly(strtol(argv[1], NULL, 10));
		by_pointer(strtol(argv[1], NULL, 10));
	} while (thread_microseconds() < end);
	return 0;
}
