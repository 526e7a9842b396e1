/* Ends a provider's header. Where probes are to be created, it reads that header again. */
#if (defined(TRACEPOINT_CREATE_PROBES) || defined(LTTNG_UST_TRACEPOINT_CREATE_PROBES)) &&          \
	!defined(SONDE_LTTNG_IS_READING_AGAIN)
#include "tracepoint.h"

#ifndef SONDE_LTTNG_REGISTERS
#define SONDE_LTTNG_REGISTERS
SONDE_REGISTRATION(probes, 101, sonde_trace_register)

#define SONDE_LTTNG_CREATE_LEVEL(provider, name, level)                                            \
	SONDE_ENTRY(SONDE_NAME(level, provider, name), SONDE_ENTRY_LEVEL, level,                   \
		    &SONDE_NAME(event, provider, name), 0)
#define SONDE_LTTNG_CREATE_URI(provider, name, text)                                               \
	SONDE_ENTRY(SONDE_NAME(uri, provider, name), SONDE_ENTRY_URI, 0,                           \
		    &SONDE_NAME(event, provider, name), text)
#define SONDE_LTTNG_CREATE_ENUM(provider, name, values)                                            \
	const struct sonde_trace_label SONDE_NAME(labels, provider,                                \
						  name)[] = { SONDE_UNWRAP values{ 0, 0, 0, 0 } };
#define SONDE_LTTNG_CREATE_CLASS(provider, name, arguments, row)                                   \
	const struct sonde_trace_field SONDE_NAME(layout, provider, name)[] = SONDE_FIELDS(row);   \
	SONDE_LTTNG_CLASS_FUNCTION(provider, name, arguments)                                      \
	{                                                                                          \
		struct sonde_lttng_copies sonde_copies;                                            \
		sonde_copies.left =                                                                \
			0 SONDE_EACH(STRINGS, row) > 1 ? sizeof(sonde_copies.bytes) : 0;           \
		(void)sonde_copies;                                                                \
		SONDE_EMIT(sonde_event, SONDE_NAME(layout, provider, name), SONDE_LTTNG_CALLER,    \
			   row);                                                                   \
	}
#define SONDE_LTTNG_CREATE_INSTANCE(class_provider, class_name, provider, name, arguments)         \
	static SONDE_UNTRACED void SONDE_NAME(probe, provider, name)(                              \
		SONDE_LTTNG_LIST(SONDE_LTTNG_DECLARED, arguments));                                \
	const char SONDE_NAME(provided, provider, name) = 0;                                       \
	SONDE_EVENT_OBJECT(provider, name, SONDE_NAME(layout, class_provider, class_name),         \
			   SONDE_TEXT arguments,                                                   \
			   (sonde_trace_probe)SONDE_NAME(probe, provider, name), 0,                \
			   SONDE_DEBUG_LINE)                                                       \
	static void SONDE_NAME(probe, provider,                                                    \
			       name)(SONDE_LTTNG_LIST(SONDE_LTTNG_DECLARED, arguments))            \
	{                                                                                          \
		SONDE_NAME(class, class_provider, class_name)                                      \
		(SONDE_LTTNG_LIST(SONDE_LTTNG_FIRST_PASSED, arguments),                            \
		 &SONDE_NAME(event, provider, name), __builtin_return_address(0));                 \
	}
#endif

#undef SONDE_LTTNG_CALLER
#if defined(LTTNG_UST_TP_IP_PARAM) || defined(TP_IP_PARAM)
#define SONDE_LTTNG_CALLER ip
#else
#define SONDE_LTTNG_CALLER sonde_caller
#endif

#define SONDE_LTTNG_IS_READING_AGAIN
#define TRACEPOINT_HEADER_MULTI_READ
#define LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ
#undef SONDE_LTTNG_PASS
#define SONDE_LTTNG_PASS SONDE_LTTNG_CREATE

#ifdef LTTNG_UST_TRACEPOINT_INCLUDE
#include LTTNG_UST_TRACEPOINT_INCLUDE
#else
#include TRACEPOINT_INCLUDE
#endif

/* The next provider may define the other of these two macros. */
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#undef TRACEPOINT_INCLUDE
#undef SONDE_LTTNG_PASS
#define SONDE_LTTNG_PASS SONDE_LTTNG_DECLARE
#undef LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ
#undef TRACEPOINT_HEADER_MULTI_READ
#undef SONDE_LTTNG_IS_READING_AGAIN
#elif !defined(SONDE_LTTNG_IS_READING_AGAIN)
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#endif
