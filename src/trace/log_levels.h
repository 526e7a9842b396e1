/* The names and numbers of the log levels in each of LTTng's domains. */
#pragma once

#include "base/buffer.h"
#include "trace/config.h"

/*
 * Sets the rule's range of log levels to the named one alone, or to it and all that are more
 * severe. A NULL name is every level.
 */
MUST_CHECK struct error *log_levels_choose(enum domain domain, const char *name, bool is_exact,
					   struct rule_config *rule);
/* As "TRACE_INFO (6)". */
void log_level_describe(enum domain domain, int32_t number, struct buffer *text);
