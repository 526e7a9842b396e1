/* Scratch areas for preemptible BPF programs, several of which may run at once on a CPU. */
#pragma once

#include "dtrace/library/library.h"

/*
 * Claims a free scratch area, and returns its offset; 0 if all are taken. `areas` has the offset of
 * the CPU's first area, and in its upper half the size of each.
 */
long d_claim(__u64 areas)
{
	for (__u64 i = 0; i < D_AREAS_FOR_A_CPU; i++) {
		__u64 scratch = (__u32)areas + i * (areas >> 32);
		struct d_firing *firing = at(scratch & ~(sizeof(__u64) - 1));

		if (!__sync_lock_test_and_set(&firing->is_claimed, 1))
			return (long)scratch;
	}
	count_drop(D_DROP_FIRING);
	return 0;
}
