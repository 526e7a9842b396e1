/* LTTng-UST's tracef(): an event whose one field is a message formatted as by printf(). */
#ifndef SONDE_LTTNG_TRACEF_H
#define SONDE_LTTNG_TRACEF_H

#include "tracepoint.h"

#define lttng_ust_tracef(...)                                                                      \
	do {                                                                                       \
		if (sonde_trace_message_is_enabled(0, 0))                                          \
			sonde_trace_message(0, 0, 0, 0, __VA_ARGS__);                              \
	} while (0)
#define lttng_ust_vtracef(format, arguments) sonde_trace_vmessage(0, 0, 0, 0, format, arguments)
#define tracef lttng_ust_tracef
#define vtracef lttng_ust_vtracef

#endif
