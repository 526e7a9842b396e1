#undef TRACEPOINT_PROVIDER
#define TRACEPOINT_PROVIDER ticker
#undef TRACEPOINT_INCLUDE
#define TRACEPOINT_INCLUDE "ticker_tp.h"

#if !defined(TICKER_TP_H) || defined(TRACEPOINT_HEADER_MULTI_READ)
#define TICKER_TP_H
#include <lttng/tracepoint.h>

TRACEPOINT_EVENT(ticker, tick, TP_ARGS(int, number, const char *, label),
		 TP_FIELDS(ctf_integer(int, number, number) ctf_string(label, label)))

#endif
#include <lttng/tracepoint-event.h>
