/* An LD_PRELOAD helper that traces the locking and unlocking of pthread mutexes. */
#include <pthread.h>
#include <sonde/trace.h>

#include "preload/next.h"

SONDE_EVENT(lttng_ust_pthread, pthread_mutex_lock_req, SONDE_DEBUG_LINE, SONDE_HEX(void *, mutex));
SONDE_EVENT(lttng_ust_pthread, pthread_mutex_lock_acq, SONDE_DEBUG_LINE, SONDE_HEX(void *, mutex),
	    SONDE_INTEGER(int, status));
SONDE_EVENT(lttng_ust_pthread, pthread_mutex_trylock, SONDE_DEBUG_LINE, SONDE_HEX(void *, mutex),
	    SONDE_INTEGER(int, status));
SONDE_EVENT(lttng_ust_pthread, pthread_mutex_unlock, SONDE_DEBUG_LINE, SONDE_HEX(void *, mutex),
	    SONDE_INTEGER(int, status));

typedef int mutex_function(pthread_mutex_t *mutex);

static mutex_function *next_lock(void)
{
	return NEXT(pthread_mutex_lock);
}

static mutex_function *next_trylock(void)
{
	return NEXT(pthread_mutex_trylock);
}

static mutex_function *next_unlock(void)
{
	return NEXT(pthread_mutex_unlock);
}

/* Looks the functions up at the start: a later dlsym() would clear dlerror()'s pending message. */
static __attribute__((constructor)) void find_functions(void)
{
	next_lock();
	next_trylock();
	next_unlock();
}

SONDE_EXPORTED int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	SONDE_TRACE_FOR(CALLER, lttng_ust_pthread, pthread_mutex_lock_req, mutex);
	int status = next_lock()(mutex);

	SONDE_TRACE_FOR(CALLER, lttng_ust_pthread, pthread_mutex_lock_acq, mutex, status);
	return status;
}

SONDE_EXPORTED int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
	int status = next_trylock()(mutex);

	SONDE_TRACE_FOR(CALLER, lttng_ust_pthread, pthread_mutex_trylock, mutex, status);
	return status;
}

SONDE_EXPORTED int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	int status = next_unlock()(mutex);

	SONDE_TRACE_FOR(CALLER, lttng_ust_pthread, pthread_mutex_unlock, mutex, status);
	return status;
}
