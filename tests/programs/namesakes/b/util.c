#include "../work.h"

static KEEP void scan(void)
{
	SPIN(30);
}

static inline __attribute__((always_inline)) void step(void)
{
	SPIN(80);
}

DEFINE_UNIT(in_b)
