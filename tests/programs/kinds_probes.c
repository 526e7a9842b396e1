/* The tracepoint providers of kinds.c and late_provider.c. */
#define TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#ifndef SITES_ARE_ELSEWHERE
#define TRACEPOINT_DEFINE
#define LTTNG_UST_TRACEPOINT_DEFINE
#endif
#include "kinds_tp.h"
#include "newer_tp.h"
