/* The tables that follow an off-CPU report: the longest waits, and who woke whom. */
#pragma once

#include "analysis/off_cpu/wall_time.h"
#include "base/output.h"

/* `separator` may be NULL; see struct text_table. */
void wait_report_write(const struct wall_time *wall_time, const char *separator,
		       struct output *output);
