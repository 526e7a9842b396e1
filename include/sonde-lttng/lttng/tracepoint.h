/*
 * LTTng-UST's source API, on libsonde-trace.
 *
 * A provider's header is read once for its declarations. Where probes are to be created,
 * tracepoint-event.h reads it once more with SONDE_LTTNG_PASS changed.
 */
#ifndef SONDE_LTTNG_TRACEPOINT_H
#define SONDE_LTTNG_TRACEPOINT_H

/* A program's -pedantic is not meant for these macros. Sonde's own tests do see their warnings. */
#ifndef SONDE_SHOW_WARNINGS
#pragma GCC system_header
#endif

/* Tracepoint providers rely on this header to include these. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <sonde/trace_abi.h>

#include "sonde-fields.h"
#include "ust-version.h"

enum {
	LTTNG_UST_TRACEPOINT_LOGLEVEL_EMERG,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_ALERT,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_CRIT,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_ERR,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_WARNING,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_NOTICE,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_INFO,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_SYSTEM,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_PROGRAM,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_PROCESS,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_MODULE,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_UNIT,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_FUNCTION,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_LINE,
	LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG
};

#define lttng_ust_tracepoint_enabled(provider, name)                                               \
	sonde_trace_is_enabled(&SONDE_NAME(site, provider, name))
#define lttng_ust_do_tracepoint(provider, name, ...) SONDE_NAME(fire, provider, name)(__VA_ARGS__)
#define lttng_ust_tracepoint(provider, name, ...)                                                  \
	do {                                                                                       \
		if (lttng_ust_tracepoint_enabled(provider, name))                                  \
			lttng_ust_do_tracepoint(provider, name, __VA_ARGS__);                      \
	} while (0)

#define LTTNG_UST_TP_ARGS(...) (__VA_ARGS__)
#define LTTNG_UST_TP_FIELDS(...) __VA_ARGS__
#define LTTNG_UST_TP_ENUM_VALUES(...) (__VA_ARGS__)
#define LTTNG_UST_TRACEPOINT_ENUM(...) SONDE_PASTE(SONDE_LTTNG_PASS, _ENUM)(__VA_ARGS__)
#define LTTNG_UST_TRACEPOINT_EVENT_CLASS(...) SONDE_PASTE(SONDE_LTTNG_PASS, _CLASS)(__VA_ARGS__)
#define LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(...)                                                   \
	SONDE_PASTE(SONDE_LTTNG_PASS, _INSTANCE)(__VA_ARGS__)
#define LTTNG_UST_TRACEPOINT_LOGLEVEL(...) SONDE_PASTE(SONDE_LTTNG_PASS, _LEVEL)(__VA_ARGS__)
#define LTTNG_UST_TRACEPOINT_MODEL_EMF_URI(...) SONDE_PASTE(SONDE_LTTNG_PASS, _URI)(__VA_ARGS__)
#define LTTNG_UST_TRACEPOINT_EVENT(provider, name, arguments, fields)                              \
	LTTNG_UST_TRACEPOINT_EVENT_CLASS(provider, name, arguments, fields)                        \
	LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(provider, name, provider, name, arguments)

#if !defined(LTTNG_UST_COMPAT_API_VERSION) || LTTNG_UST_COMPAT_API_VERSION == 0
#include "sonde-old-names.h"
#endif

/* A tracepoint's arguments alternate between types and names. A lone one is `void`, or is empty. */
#define SONDE_LTTNG_PICK(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, count, ...)   \
	count
#define SONDE_LTTNG_PAIRS(...)                                                                     \
	SONDE_LTTNG_PICK(__VA_ARGS__, 10, , 9, , 8, , 7, , 6, , 5, , 4, , 3, , 2, , 1, 0, )
#define SONDE_LTTNG_LIST(each, arguments) SONDE_LTTNG_LIST_(each, SONDE_UNWRAP arguments)
#define SONDE_LTTNG_LIST_(each, ...)                                                               \
	SONDE_PASTE(SONDE_LTTNG_, SONDE_LTTNG_PAIRS(__VA_ARGS__))(each, __VA_ARGS__)
#define SONDE_LTTNG_0(each, ...) each##_NONE
#define SONDE_LTTNG_1(each, type, name) each(type, name)
#define SONDE_LTTNG_2(each, type, name, ...) each(type, name), SONDE_LTTNG_1(each, __VA_ARGS__)
#define SONDE_LTTNG_3(each, type, name, ...) each(type, name), SONDE_LTTNG_2(each, __VA_ARGS__)
#define SONDE_LTTNG_4(each, type, name, ...) each(type, name), SONDE_LTTNG_3(each, __VA_ARGS__)
#define SONDE_LTTNG_5(each, type, name, ...) each(type, name), SONDE_LTTNG_4(each, __VA_ARGS__)
#define SONDE_LTTNG_6(each, type, name, ...) each(type, name), SONDE_LTTNG_5(each, __VA_ARGS__)
#define SONDE_LTTNG_7(each, type, name, ...) each(type, name), SONDE_LTTNG_6(each, __VA_ARGS__)
#define SONDE_LTTNG_8(each, type, name, ...) each(type, name), SONDE_LTTNG_7(each, __VA_ARGS__)
#define SONDE_LTTNG_9(each, type, name, ...) each(type, name), SONDE_LTTNG_8(each, __VA_ARGS__)
#define SONDE_LTTNG_10(each, type, name, ...) each(type, name), SONDE_LTTNG_9(each, __VA_ARGS__)
#define SONDE_LTTNG_DECLARED(type, name) type name __attribute__((unused))
#define SONDE_LTTNG_DECLARED_NONE void
#define SONDE_LTTNG_PASSED(type, name) name
#define SONDE_LTTNG_PASSED_NONE
/*
 * The FIRST variants are for an event class's function, which has two more parameters after these.
 */
#define SONDE_LTTNG_FIRST_DECLARED(type, name) type name __attribute__((unused))
#define SONDE_LTTNG_FIRST_DECLARED_NONE int sonde_none __attribute__((unused))
#define SONDE_LTTNG_FIRST_PASSED(type, name) name
#define SONDE_LTTNG_FIRST_PASSED_NONE 0
#define SONDE_LTTNG_CLASS_FUNCTION(provider, name, arguments)                                      \
	void SONDE_NAME(class, provider,                                                           \
			name)(SONDE_LTTNG_LIST(SONDE_LTTNG_FIRST_DECLARED, arguments),             \
			      const struct sonde_trace_event *sonde_event,                         \
			      const void *sonde_caller __attribute__((unused)))

#define SONDE_LTTNG_PASS SONDE_LTTNG_DECLARE
#define SONDE_LTTNG_DECLARE_LEVEL(...)
#define SONDE_LTTNG_DECLARE_URI(...)
#define SONDE_LTTNG_DECLARE_ENUM(provider, name, values)                                           \
	SONDE_EXTERN SONDE_HIDDEN const struct sonde_trace_label SONDE_NAME(labels, provider,      \
									    name)[];
#define SONDE_LTTNG_DECLARE_CLASS(provider, name, arguments, fields)                               \
	SONDE_EXTERN SONDE_HIDDEN const struct sonde_trace_field SONDE_NAME(layout, provider,      \
									    name)[];               \
	SONDE_EXTERN SONDE_HIDDEN SONDE_UNTRACED SONDE_LTTNG_CLASS_FUNCTION(provider, name,        \
									    arguments);
/* Calls to a probe in another object are counted, so that its unloading can wait for them. */
#define SONDE_LTTNG_DECLARE_INSTANCE(class_provider, class_name, provider, name, arguments)        \
	SONDE_EXTERN SONDE_EXPORTED struct sonde_trace_site SONDE_NAME(site, provider, name);      \
	SONDE_EXTERN SONDE_EXPORTED const char SONDE_NAME(provided, provider, name);               \
	SONDE_LTTNG_DEFINE(provider, name, SONDE_TEXT arguments)                                   \
	SONDE_INLINE void SONDE_NAME(fire, provider,                                               \
				     name)(SONDE_LTTNG_LIST(SONDE_LTTNG_DECLARED, arguments))      \
	{                                                                                          \
		struct sonde_trace_site *sonde_site = &SONDE_NAME(site, provider, name);           \
		sonde_trace_probe sonde_own =                                                      \
			__atomic_load_n(&sonde_site->own_probe, __ATOMIC_RELAXED);                 \
		sonde_trace_probe sonde_probe = sonde_own;                                         \
		if (!sonde_own) {                                                                  \
			__atomic_add_fetch(&sonde_site->foreign_calls, 1, __ATOMIC_SEQ_CST);       \
			sonde_probe =                                                              \
				__atomic_load_n(&sonde_site->foreign_probe, __ATOMIC_SEQ_CST);     \
		}                                                                                  \
		if (sonde_probe)                                                                   \
			((__typeof__(&SONDE_NAME(fire, provider, name)))sonde_probe)(              \
				SONDE_LTTNG_LIST(SONDE_LTTNG_PASSED, arguments));                  \
		if (!sonde_own)                                                                    \
			__atomic_sub_fetch(&sonde_site->foreign_calls, 1, __ATOMIC_RELEASE);       \
	}

#endif

/* This part is outside the include guard, and is read again for each provider. */
#undef SONDE_LTTNG_DEFINE
#if defined(TRACEPOINT_DEFINE) || defined(LTTNG_UST_TRACEPOINT_DEFINE)
#if defined(TRACEPOINT_PROBE_DYNAMIC_LINKAGE) || defined(LTTNG_UST_TRACEPOINT_PROBE_DYNAMIC_LINKAGE)
#define SONDE_LTTNG_DEFINE SONDE_SITE
#else
/* The reference makes the linker keep a provider that is in an archive or a library. */
#define SONDE_LTTNG_DEFINE(provider, name, signature)                                              \
	static const char *SONDE_NAME(needed, provider, name) __attribute__((used)) =              \
		&SONDE_NAME(provided, provider, name);                                             \
	SONDE_SITE(provider, name, signature)
#endif
#if !defined(TRACEPOINT_CREATE_PROBES) && !defined(LTTNG_UST_TRACEPOINT_CREATE_PROBES) &&          \
	!defined(SONDE_LTTNG_REGISTERS)
#include "sonde-loader.h"
#endif
#else
#define SONDE_LTTNG_DEFINE(...)
#endif
