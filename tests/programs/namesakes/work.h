/* What the units of the program share. Each unit's `scan` and `step` take a share of their own. */
#pragma once

#include "../spin.h"

#ifndef SCALE
#define SCALE 1
#endif

/* Each unit gets a copy. */
static KEEP void shared(void)
{
	SPIN(15);
}

#define DEFINE_UNIT(entry)                                                                         \
	KEEP void entry(void)                                                                      \
	{                                                                                          \
		scan();                                                                            \
		step();                                                                            \
		shared();                                                                          \
	}

void btree(void);
void in_a(void);
void in_b(void);
