/* LTTng-UST's tracelog(): as tracef(), with a log level and the source file, line and function. */
#ifndef SONDE_LTTNG_TRACELOG_H
#define SONDE_LTTNG_TRACELOG_H

#include "tracepoint.h"

#define lttng_ust_tracelog(level, ...)                                                             \
	do {                                                                                       \
		if (sonde_trace_message_is_enabled(__FILE__, level))                               \
			sonde_trace_message(__FILE__, __LINE__, __func__, level, __VA_ARGS__);     \
	} while (0)
#define lttng_ust_vtracelog(level, format, arguments)                                              \
	sonde_trace_vmessage(__FILE__, __LINE__, __func__, level, format, arguments)
#define tracelog lttng_ust_tracelog
#define vtracelog lttng_ust_vtracelog

#endif
