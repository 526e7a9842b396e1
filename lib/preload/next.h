/* NEXT(): the real function that a preloaded wrapper interposes, looked up once with RTLD_NEXT. */
#pragma once

#include <dlfcn.h>

#define CALLER __builtin_return_address(0)

#define NEXT(name)                                                                                 \
	({                                                                                         \
		static __typeof__(name) *found_;                                                   \
		__typeof__(name) *next_ = __atomic_load_n(&found_, __ATOMIC_RELAXED);              \
		if (!next_) {                                                                      \
			next_ = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                       \
			__atomic_store_n(&found_, next_, __ATOMIC_RELAXED);                        \
		}                                                                                  \
		next_;                                                                             \
	})
