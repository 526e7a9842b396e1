/*
 * The native side of the Python and Java log handlers, which emits each log record as an event. A
 * record's strings arrive in one buffer, separated by zero bytes.
 */
#include <sonde/trace.h>
#include <string.h>

SONDE_EVENT(lttng_python, event, SONDE_DEBUG_LINE, SONDE_STRING(asctime), SONDE_STRING(msg),
	    SONDE_STRING(logger_name), SONDE_STRING(funcName), SONDE_INTEGER(unsigned, lineno),
	    SONDE_INTEGER(unsigned, int_loglevel), SONDE_INTEGER(unsigned, thread),
	    SONDE_STRING(threadName));
SONDE_EVENT(lttng_jul, event, SONDE_DEBUG_LINE, SONDE_STRING(msg), SONDE_STRING(logger_name),
	    SONDE_STRING(class_name), SONDE_STRING(method_name), SONDE_INTEGER(long, long_millis),
	    SONDE_INTEGER(int, int_loglevel), SONDE_INTEGER(int, int_threadid));

/* JNI's specification fixes these indices in its function table, so building needs no JDK. */
#define GET_BYTE_ARRAY_ELEMENTS 184
#define RELEASE_BYTE_ARRAY_ELEMENTS 192
#define JNI_ABORT 2

typedef void (*const *const *java_environment)(void);
typedef const char *get_bytes(java_environment java, void *array, void *is_copy);
typedef void release_bytes(java_environment java, void *array, const char *bytes, int mode);

SONDE_EXPORTED int sonde_python_is_enabled(void);
SONDE_EXPORTED void sonde_python_log(const char *texts, unsigned line, unsigned level,
				     unsigned thread);
SONDE_EXPORTED uint8_t Java_sonde_trace_TraceHandler_isEnabled(void);
SONDE_EXPORTED void Java_sonde_trace_TraceHandler_log(java_environment java, void *type,
						      void *texts, long time, int level,
						      int thread);

static const char *after(const char *text)
{
	return text + strlen(text) + 1;
}

int sonde_python_is_enabled(void)
{
	return SONDE_ENABLED(lttng_python, event);
}

void sonde_python_log(const char *texts, unsigned line, unsigned level, unsigned thread)
{
	const char *message = after(texts);
	const char *logger = after(message);
	const char *function = after(logger);

	SONDE_TRACE(lttng_python, event, texts, message, logger, function, line, level, thread,
		    after(function));
}

uint8_t Java_sonde_trace_TraceHandler_isEnabled(void)
{
	return (uint8_t)SONDE_ENABLED(lttng_jul, event);
}

void Java_sonde_trace_TraceHandler_log(java_environment java, void *type, void *texts, long time,
				       int level, int thread)
{
	const char *message = ((get_bytes *)(*java)[GET_BYTE_ARRAY_ELEMENTS])(java, texts, NULL);

	(void)type;
	if (!message)
		return;
	const char *logger = after(message);
	const char *class_name = after(logger);

	SONDE_TRACE(lttng_jul, event, message, logger, class_name, after(class_name), time, level,
		    thread);
	((release_bytes *)(*java)[RELEASE_BYTE_ARRAY_ELEMENTS])(java, texts, message, JNI_ABORT);
}
