/* Has tracepoints and no provider. It fires while the last provider named comes and goes. */
#define LTTNG_UST_TRACEPOINT_DEFINE
#define LTTNG_UST_TRACEPOINT_PROBE_DYNAMIC_LINKAGE
#include "newer_tp.h"

#include <dlfcn.h>
#include <pthread.h>

static int is_over;

static void *fire(void *unused)
{
	while (!__atomic_load_n(&is_over, __ATOMIC_RELAXED))
		lttng_ust_tracepoint(newer, step, -1, 0);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc > 2 && !dlopen(argv[1], RTLD_NOW))
		return 1;
	pthread_create(&thread, NULL, fire, NULL);
	for (long round = 0; round < 100; round++) {
		void *provider = dlopen(argv[argc - 1], RTLD_NOW);

		lttng_ust_tracepoint(newer, step, round, 0);
		if (!provider || dlclose(provider))
			return 1;
		lttng_ust_tracepoint(newer, step, 1000, 0);
	}
	__atomic_store_n(&is_over, 1, __ATOMIC_RELAXED);
	return pthread_join(thread, NULL);
}
