#include "trace/log_levels.h"

#include <sonde/trace_abi.h>
#include <string.h>

struct level {
	const char *name;
	int32_t number;
};

static const struct level user_levels[] = {
	{ "EMERG", SONDE_EMERG },
	{ "ALERT", SONDE_ALERT },
	{ "CRIT", SONDE_CRIT },
	{ "ERR", SONDE_ERR },
	{ "WARNING", SONDE_WARNING },
	{ "NOTICE", SONDE_NOTICE },
	{ "INFO", SONDE_INFO },
	{ "DEBUG_SYSTEM", SONDE_DEBUG_SYSTEM },
	{ "DEBUG_PROGRAM", SONDE_DEBUG_PROGRAM },
	{ "DEBUG_PROCESS", SONDE_DEBUG_PROCESS },
	{ "DEBUG_MODULE", SONDE_DEBUG_MODULE },
	{ "DEBUG_UNIT", SONDE_DEBUG_UNIT },
	{ "DEBUG_FUNCTION", SONDE_DEBUG_FUNCTION },
	{ "DEBUG_LINE", SONDE_DEBUG_LINE },
	{ "DEBUG", SONDE_DEBUG },
	{ 0 },
};

static const struct level python_levels[] = { { "CRITICAL", 50 },
					      { "ERROR", 40 },
					      { "WARNING", 30 },
					      { "INFO", 20 },
					      { "DEBUG", 10 },
					      { "NOTSET", 0 },
					      { 0 } };

static const struct level java_levels[] = {
	{ "OFF", INT32_MAX }, { "SEVERE", 1000 },
	{ "WARNING", 900 },   { "INFO", 800 },
	{ "CONFIG", 700 },    { "FINE", 500 },
	{ "FINER", 400 },     { "FINEST", 300 },
	{ "ALL", INT32_MIN }, { 0 },
};

static const struct level *levels_of(enum domain domain)
{
	return domain == DOMAIN_PYTHON ? python_levels
	       : domain == DOMAIN_JUL  ? java_levels
				       : user_levels;
}

static const char *prefix_of(enum domain domain)
{
	return domain == DOMAIN_PYTHON ? "PYTHON_" : domain == DOMAIN_JUL ? "JUL_" : "TRACE_";
}

struct error *log_levels_choose(enum domain domain, const char *name, bool is_exact,
				struct rule_config *rule)
{
	const char *prefix = prefix_of(domain);
	LOCAL_BUFFER(known);

	rule->first_level = INT32_MIN;
	rule->last_level = INT32_MAX;
	if (!name)
		return NULL;
	if (domain == DOMAIN_KERNEL)
		return error_usage("the kernel's events have no log levels; leave that option out");
	const char *bare = name + (strncasecmp(name, prefix, strlen(prefix)) ? 0 : strlen(prefix));

	for (const struct level *level = levels_of(domain); level->name; level++) {
		buffer_format(&known, " %s", level->name);
		if (strcasecmp(bare, level->name) != 0)
			continue;
		if (is_exact || domain == DOMAIN_USER)
			rule->last_level = level->number;
		if (is_exact || domain != DOMAIN_USER)
			rule->first_level = level->number;
		return NULL;
	}
	return error_usage("unknown log level '%s'; give one of%s", name, buffer_text(&known));
}

void log_level_describe(enum domain domain, int32_t number, struct buffer *text)
{
	const struct level *level = levels_of(domain);

	while (level->name && level->number != number)
		level++;
	buffer_format(text, "%s%s (%d)", prefix_of(domain), level->name ? level->name : "UNKNOWN",
		      number);
}
