/* Each program here waits in `nap`, through its language's standard library. */
#include <unistd.h>

static __attribute__((noinline)) int nap(void)
{
	return usleep(50000) < 0;
}

int main(void)
{
	return nap() ? 2 : 0;
}
