/* A provider under LTTng's newer names. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER newer
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "./newer_tp.h"

#if !defined(NEWER_TP_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define NEWER_TP_H
#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT_CLASS(newer, counted, LTTNG_UST_TP_ARGS(long, count, int, spare),
	LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(long, count, count) lttng_ust_field_unused(spare)))
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(newer, counted, newer, step, LTTNG_UST_TP_ARGS(long, count, int, spare))
LTTNG_UST_TRACEPOINT_LOGLEVEL(newer, step, LTTNG_UST_TRACEPOINT_LOGLEVEL_NOTICE)
/* clang-format on */

#endif
#include <lttng/tracepoint-event.h>
