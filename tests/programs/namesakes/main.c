/* Functions that share names, and one that the compiler cuts in two. SCALE makes another build. */
#include "work.h"

static volatile int never;

static __attribute__((cold, noinline)) void complain(void)
{
	never = 0;
}

KEEP void halved(void)
{
	SPIN(25);
	if (!never) {
		complain();
		SPIN(25);
	}
}

int main(void)
{
	SPIN(SCALE * 20);
	btree();
	in_a();
	in_b();
	halved();
	return 0;
}
