#include "../work.h"

static KEEP void scan(void)
{
	SPIN(60);
}

static inline __attribute__((always_inline)) void step(void)
{
	SPIN(40);
}

DEFINE_UNIT(in_a)
