#include "work.h"

static KEEP void scan(void)
{
	SPIN(SCALE * 120);
}

static inline __attribute__((always_inline)) void step(void)
{
	SPIN(20);
}

DEFINE_UNIT(btree)
