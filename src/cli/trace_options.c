/* Parses lttng's options for sessions, domains, event rules and channels. */
#include "cli/trace_options.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"

enum {
	LOG_LEVEL = LONG_ONLY,
	LOG_LEVEL_ONLY,
	DISCARD,
	OVERWRITE,
	BLOCKING_TIMEOUT,
	SUBBUFFER_SIZE,
	SUBBUFFER_COUNT,
	OF_NO_EFFECT,
};

static bool is_quiet;

void confirm_nothing(void)
{
	is_quiet = true;
}

void confirm(const char *format, ...)
{
	LOCAL_BUFFER(line);
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = string_vformat(format, arguments);

	va_end(arguments);
	text_append_printable(&line, text);
	if (!is_quiet)
		puts(buffer_text(&line));
}

static struct error *apply_session(void *name, int id, const char *value)
{
	(void)id;
	*(const char **)name = value;
	return NULL;
}

struct option_group session_option(const char **name)
{
	static const struct option_spec specs[] = {
		{ 's', "session", "NAME", "the session, in place of the current one", NULL }, { 0 }
	};

	return (struct option_group){ "Options", specs, apply_session, name };
}

static struct error *apply_domain(void *context, int id, const char *value)
{
	enum domain *domain = context;
	enum domain named = id == 'u'	? DOMAIN_USER
			    : id == 'k' ? DOMAIN_KERNEL
			    : id == 'p' ? DOMAIN_PYTHON
					: DOMAIN_JUL;

	(void)value;
	if (*domain && *domain != named)
		return error_usage("a command is for one domain; give -u, -k, -p or -j alone");
	*domain = named;
	return NULL;
}

struct option_group domain_options(enum domain *domain)
{
	static const struct option_spec specs[] = {
		{ 'u', "userspace", NULL, "programs' tracepoints", NULL },
		{ 'k', "kernel", NULL, "the kernel's tracepoints and system calls", NULL },
		{ 'p', "python", NULL, "Python's loggers", NULL },
		{ 'j', "jul", NULL, "java.util.logging's loggers", NULL },
		{ 0 },
	};

	return (struct option_group){ "Domains", specs, apply_domain, domain };
}

struct error *require_domain(enum domain domain)
{
	return domain ? NULL
		      : error_usage("say whose events are meant; give --userspace, --kernel, "
				    "--python or --jul");
}

void rule_options_deinit(struct rule_options *options)
{
	buffer_deinit(&options->exclusions);
}

static struct error *apply_rule(void *context, int id, const char *value)
{
	struct rule_options *options = context;

	if (id == 'f') {
		options->request.filter = value;
	} else if (id == 'x') {
		buffer_format(&options->exclusions, "%s%s", options->exclusions.size ? "," : "",
			      value);
		options->request.exclusions = buffer_text(&options->exclusions);
	} else {
		options->request.level = value;
		options->request.is_level_exact = id == LOG_LEVEL_ONLY;
	}
	return NULL;
}

struct option_group rule_options(struct rule_options *options)
{
	static const struct option_spec specs[] = {
		{ 'x', "exclude", "PATTERN,...", "leave these events out", NULL },
		{ 'f', "filter", "EXPRESSION", "only events whose fields pass, such as 'size > 64'",
		  NULL },
		{ LOG_LEVEL, "loglevel", "LEVEL", "only events that are at least this severe",
		  NULL },
		{ LOG_LEVEL_ONLY, "loglevel-only", "LEVEL", "only events of this level", NULL },
		{ 0 },
	};

	return (struct option_group){ "Rules", specs, apply_rule, options };
}

static struct error *parse_timeout(const char *value, uint64_t *timeout)
{
	const uint64_t microsecond = MILLISECOND / 1000;

	*timeout = UINT64_MAX;
	if (!strcmp(value, "inf"))
		return NULL;
	if (parse_unsigned(value, timeout) ? !__builtin_mul_overflow(*timeout, microsecond, timeout)
					   : parse_duration(value, timeout))
		return NULL;
	return option_wrong("--blocking-timeout", value,
			    "microseconds, a time such as 10ms, or inf");
}

static struct error *apply_channel(void *context, int id, const char *value)
{
	struct channel_request *request = context;

	request->discards |= id == DISCARD;
	request->overwrites |= id == OVERWRITE;
	if (id == SUBBUFFER_SIZE &&
	    (!parse_size(value, &request->subbuffer_size) || !request->subbuffer_size))
		return option_wrong("--subbuf-size", value, "a size such as 256k");
	if (id == SUBBUFFER_COUNT &&
	    (!parse_unsigned(value, &request->subbuffer_count) || !request->subbuffer_count))
		return option_wrong("--num-subbuf", value, "a count such as 8");
	return id == BLOCKING_TIMEOUT ? parse_timeout(value, &request->timeout) : NULL;
}

struct option_group channel_options(struct channel_request *request)
{
	static const struct option_spec specs[] = {
		{ SUBBUFFER_SIZE, "subbuf-size", "SIZE",
		  "of each sub-buffer, and so of the largest event", NULL },
		{ SUBBUFFER_COUNT, "num-subbuf", "COUNT", "sub-buffers for each CPU", NULL },
		{ DISCARD, "discard", NULL, "when they are full, drop new events (the default)",
		  NULL },
		{ OVERWRITE, "overwrite", NULL, "when they are full, drop the oldest events",
		  NULL },
		{ BLOCKING_TIMEOUT, "blocking-timeout", "US",
		  "when they are full, make the program wait; or inf", NULL },
		{ OF_NO_EFFECT, "buffers-uid", NULL, NULL, NULL },
		{ OF_NO_EFFECT, "buffers-pid", NULL, NULL, NULL },
		{ OF_NO_EFFECT, "buffers-global", NULL, NULL, NULL },
		{ OF_NO_EFFECT, "switch-timer", "US", NULL, NULL },
		{ OF_NO_EFFECT, "read-timer", "US", NULL, NULL },
		{ OF_NO_EFFECT, "monitor-timer", "US", NULL, NULL },
		{ 0 },
	};

	return (struct option_group){ "Buffers", specs, apply_channel, request };
}

struct error *open_session(struct sessions *sessions, const char *name, struct session **session)
{
	TRY(sessions_init(sessions));
	return sessions_find(sessions, name, session);
}
