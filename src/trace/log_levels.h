/* Each domain's log levels. */
#pragma once

#include "base/buffer.h"
#include "trace/config.h"

/* Sets the rule's range to that level alone, or to it and all that are more severe. NULL is every
 * level. */
MUST_CHECK struct error *log_levels_choose(enum domain domain, const char *name, bool is_exact,
					   struct rule_config *rule);
/* As "TRACE_INFO (6)". */
void log_level_describe(enum domain domain, int32_t number, struct buffer *text);
