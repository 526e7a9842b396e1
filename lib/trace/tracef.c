/* Formats and emits the events of tracef() and tracelog(). */
#include <errno.h>
#include <sonde/trace.h>
#include <stdio.h>
#include <sys/mman.h>

#include "trace/system.h"

#define SHORT_MESSAGE 512
#define MESSAGE                                                                                    \
	(SONDE_TEXT(msg), SONDE_KIND_SEQUENCE, 1, SONDE_FLAG_TEXT | SONDE_FLAG_SIGNED,             \
	 sizeof(uint32_t), 0, 0, length, text, (, const char *text, uint32_t length))

#define EACH_LEVEL(each)                                                                           \
	each(EMERG) each(ALERT) each(CRIT) each(ERR) each(WARNING) each(NOTICE) each(INFO)         \
		each(DEBUG_SYSTEM) each(DEBUG_PROGRAM) each(DEBUG_PROCESS) each(DEBUG_MODULE)      \
			each(DEBUG_UNIT) each(DEBUG_FUNCTION) each(DEBUG_LINE) each(DEBUG)
#define DECLARE_LEVEL(level)                                                                       \
	SONDE_EVENT(lttng_ust_tracelog, LTTNG_UST_TRACEPOINT_LOGLEVEL_##level, SONDE_##level,      \
		    SONDE_INTEGER(int, line), SONDE_STRING(file), SONDE_STRING(func), MESSAGE);
#define LIST_LEVEL(level)                                                                          \
	{ &SONDE_NAME(site, lttng_ust_tracelog, LTTNG_UST_TRACEPOINT_LOGLEVEL_##level),            \
	  &SONDE_NAME(event, lttng_ust_tracelog, LTTNG_UST_TRACEPOINT_LOGLEVEL_##level) },

SONDE_EVENT(lttng_ust_tracef, event, SONDE_DEBUG, MESSAGE);
EACH_LEVEL(DECLARE_LEVEL)

static const struct {
	struct sonde_trace_site *site;
	const struct sonde_trace_event *event;
} levels[] = { EACH_LEVEL(LIST_LEVEL) };

struct origin {
	const char *file;
	const char *function;
	int line;
	int level;
	const void *caller;
};

static size_t index_of(int level)
{
	return (unsigned)level < SONDE_DEBUG ? (size_t)level : SONDE_DEBUG;
}

int sonde_trace_message_is_enabled(const char *file, int level)
{
	return file ? sonde_trace_is_enabled(levels[index_of(level)].site)
		    : SONDE_ENABLED(lttng_ust_tracef, event);
}

static void emit(struct origin origin, const char *text, uint32_t length)
{
	const struct sonde_trace_value values[] = { { (uint64_t)origin.line, NULL },
						    { 0, origin.file },
						    { 0, origin.function },
						    { length, text } };

	if (origin.file)
		sonde_trace_emit(levels[index_of(origin.level)].event, origin.caller, values);
	else
		SONDE_TRACE_FOR(origin.caller, lttng_ust_tracef, event, text, length);
}

/* Does not call malloc(), which may be what is being traced. */
static __attribute__((format(printf, 2, 0))) void
format_and_emit(struct origin origin, const char *format, va_list arguments)
{
	char text[SHORT_MESSAGE];
	va_list again;
	KEEP_ERRNO;

	va_copy(again, arguments);
	int length = vsnprintf(text, sizeof(text), format, again);

	va_end(again);
	if (length < SHORT_MESSAGE) {
		emit(origin, text, length < 0 ? 0 : (uint32_t)length);
		return;
	}
	size_t size = (size_t)length + 1;
	char *long_text =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (long_text == MAP_FAILED) {
		emit(origin, text, sizeof(text) - 1);
		return;
	}
	errno = kept_errno;
	va_copy(again, arguments);
	vsnprintf(long_text, size, format, again);
	va_end(again);
	emit(origin, long_text, (uint32_t)length);
	munmap(long_text, size);
}

void sonde_trace_vmessage(const char *file, int line, const char *function, int level,
			  const char *format, va_list arguments)
{
	if (sonde_trace_message_is_enabled(file, level))
		format_and_emit(
			(struct origin){ file, function, line, level, __builtin_return_address(0) },
			format, arguments);
}

void sonde_trace_message(const char *file, int line, const char *function, int level,
			 const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	format_and_emit((struct origin){ file, function, line, level, __builtin_return_address(0) },
			format, arguments);
	va_end(arguments);
}
