/* Two functions whose cold parts lie side by side and never return. An argument picks the second.
 */
#include <stdlib.h>
#include <unistd.h>

#ifdef __clang__
#define OPAQUE noinline
#else
#define OPAQUE noipa
#endif

static volatile long counter;

/* Away from the cold parts, which could pass for the rest of it. */
__attribute__((noreturn, cold, OPAQUE, section(".text"))) static void die(int status)
{
	while (counter < 100000000)
		counter++;
	_Exit(status);
}

__attribute__((OPAQUE)) static void plain(int count)
{
	if (count == 1)
		die(0);
	counter += getpid();
}

/* Nothing shows that its call of the C library returns. */
__attribute__((OPAQUE)) static void after_import(int count)
{
	counter += getpid();
	if (count == 2)
		die(0);
	counter += getpid();
}

int main(int argc, char **argv)
{
	(void)argv;
	plain(argc);
	after_import(argc);
	return 1;
}
