/*
 * Tracepoints for C and C++. Link with `pkg-config --libs sonde-trace`.
 *
 *     SONDE_EVENT(shop, order, SONDE_INFO, SONDE_INTEGER(int, count), SONDE_STRING(item));
 *     ...
 *     SONDE_TRACE(shop, order, 2, "tea");
 *
 * A declaration may stand in a source file or in a header. Arguments are evaluated only while the
 * event is enabled. An event keeps errno, and may be fired from a signal handler.
 */
#ifndef SONDE_TRACE_H
#define SONDE_TRACE_H

/* A program's -pedantic is not meant for these macros. Sonde's own tests do see their warnings. */
#ifndef SONDE_SHOW_WARNINGS
#pragma GCC system_header
#endif

#include "trace_abi.h"

/* Field types. An event has at most 16 fields. The last two types take a pointer and a count. */
#define SONDE_INTEGER(type, name)                                                                  \
	(#name, SONDE_KIND_INTEGER, sizeof(type), SONDE_SIGN(type), 0, 0, 0, name, 0, (, type name))
#define SONDE_HEX(type, name)                                                                      \
	(#name, SONDE_KIND_INTEGER, sizeof(type), SONDE_FLAG_HEX, 0, 0, 0, name, 0, (, type name))
#define SONDE_FLOAT(type, name)                                                                    \
	(#name, SONDE_KIND_FLOAT, sizeof(type), 0, 0, 0, 0,                                        \
	 sonde_trace_float_bits(sizeof(type), name), 0, (, type name))
#define SONDE_STRING(name) (#name, SONDE_KIND_STRING, 1, 0, 0, 0, 0, 0, name, (, const char *name))
#define SONDE_INTEGERS(type, name)                                                                 \
	(#name, SONDE_KIND_SEQUENCE, sizeof(type), SONDE_SIGN(type), sizeof(size_t), 0, 0,         \
	 name##_count, name, (, const type *name, size_t name##_count))
#define SONDE_BYTES(name)                                                                          \
	(#name, SONDE_KIND_SEQUENCE, 1, SONDE_FLAG_HEX, sizeof(size_t), 0, 0, name##_count, name,  \
	 (, const void *name, size_t name##_count))

/* SONDE_EVENT(provider, name, level, fields...) */
#define SONDE_EVENT(provider, name, ...) SONDE_DECLARE(provider, name, 0, __VA_ARGS__)
/* SONDE_TRACE(provider, name, values...) */
#define SONDE_TRACE(provider, name, ...) SONDE_TRACE_FOR(0, provider, name, ##__VA_ARGS__)
#define SONDE_ENABLED(provider, name) sonde_trace_is_enabled(&SONDE_NAME(site, provider, name))
/* As SONDE_TRACE(), for a wrapper function: the event's ip context is `caller`. */
#define SONDE_TRACE_FOR(caller, provider, name, ...)                                               \
	do {                                                                                       \
		if (SONDE_ENABLED(provider, name))                                                 \
			SONDE_NAME(fire, provider, name)(caller, ##__VA_ARGS__);                   \
	} while (0)

/* Declares the events NAME_begin, which has the fields, and NAME_end. */
#define SONDE_SPAN_EVENTS(provider, name, ...)                                                     \
	SONDE_DECLARE(provider, name##_end, "sonde:span-end", SONDE_FIRST(__VA_ARGS__, ));         \
	SONDE_INLINE void SONDE_NAME(close, provider, name)(const int *has_begun)                  \
	{                                                                                          \
		if (*has_begun)                                                                    \
			SONDE_TRACE(provider, name##_end);                                         \
	}                                                                                          \
	SONDE_DECLARE(provider, name##_begin, "sonde:span-begin", __VA_ARGS__)
/* Begins a span that ends with the enclosing block. */
#define SONDE_SPAN(provider, name, ...)                                                            \
	const int SONDE_PASTE(sonde_span_, __COUNTER__)                                            \
		__attribute__((unused, cleanup(SONDE_NAME(close, provider, name)))) =              \
			SONDE_ENABLED(provider, name##_begin) &&                                   \
			(SONDE_NAME(fire, provider, name##_begin)(0, ##__VA_ARGS__), 1)

/* Declares an event with one field, `value`: SONDE_TRACE() reports the counter's present value. */
#define SONDE_COUNTER(provider, name, level)                                                       \
	SONDE_DECLARE(provider, name, "sonde:counter", level, SONDE_INTEGER(int64_t, value))

/* The rest of this header is internal. */
#define SONDE_FIRST(first, ...) first
#define SONDE_ROW(level, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, ...)                      \
	a b c d e f g h i j k l m n o p
#define SONDE_PARAMETER_A(...) SONDE_PARAMETER(__VA_ARGS__) SONDE_PARAMETER_B
#define SONDE_PARAMETER_B(...) SONDE_PARAMETER(__VA_ARGS__) SONDE_PARAMETER_A
#define SONDE_PARAMETER_A_END
#define SONDE_PARAMETER_B_END
#define SONDE_PARAMETER(name, kind, size, flags, length_size, count, labels, number, data, list)   \
	SONDE_UNWRAP list
#define SONDE_DECLARE(provider, name, uri, ...)                                                    \
	SONDE_DECLARE_ROW(provider, name, uri, SONDE_FIRST(__VA_ARGS__, ),                         \
			  SONDE_ROW(__VA_ARGS__, , , , , , , , , , , , , , , , , ))
#define SONDE_DECLARE_ROW(provider, name, uri, level, fields)                                      \
	static const struct sonde_trace_field SONDE_NAME(layout, provider, name)[] =               \
		SONDE_FIELDS(fields);                                                              \
	static SONDE_SITE(provider, name, "") SONDE_EVENT_OBJECT(                                  \
		provider, name, SONDE_NAME(layout, provider, name), "", 0, uri,                    \
		level) SONDE_INLINE void                                                           \
	SONDE_NAME(fire, provider, name)(const void *sonde_caller SONDE_EACH(PARAMETER, fields))   \
	{                                                                                          \
		SONDE_EMIT(&SONDE_NAME(event, provider, name), SONDE_NAME(layout, provider, name), \
			   sonde_caller, fields);                                                  \
	}                                                                                          \
	struct sonde_trace_takes_the_semicolon

SONDE_REGISTRATION(events, 101, sonde_trace_register)

#endif
