/* cmocka, and seeded random numbers for property tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/hash.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

/* The same sequence on every run. */
static inline uint64_t random_word(void)
{
	static uint64_t counter;

	counter++;
	return hash_mix(hash_mix(1, counter), counter);
}

static inline uint32_t random_below(size_t limit)
{
	return (uint32_t)(random_word() % limit);
}

static inline void assert_near(uint64_t value, uint64_t truth, uint64_t percent_off)
{
	assert_in_range(value, truth - truth * percent_off / 100,
			truth + truth * percent_off / 100);
}
