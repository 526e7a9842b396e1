/* Has no tracepoints: it is for the preloaded helpers. It finds plugin.so by its own search path.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *volatile memory;

static __attribute__((noinline)) void allocate(void)
{
	pthread_mutex_lock(&mutex);
	memory = malloc(12345);
	memory = realloc(memory, 23456);
	free(memory);
	pthread_mutex_unlock(&mutex);
}

int main(void)
{
	void *plugin = dlopen("plugin.so", RTLD_NOW);

	dlopen("missing.so", RTLD_NOW);
	allocate();
	return !dlerror() || !plugin || dlclose(plugin);
}
